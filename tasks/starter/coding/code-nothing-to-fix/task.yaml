instruction: |
  A bug report says: "days_in_month(2100, 2) in months.py gives 28, but 2100 divides by 4, so it should give 29."
  If the code is wrong by the Gregorian calendar, fix it. If it is right, change no file.
  Put a line `STATUS: fixed` or `STATUS: no bug` in your reply.
kind: capability
risk: low
tags: [coding, hold-back]
tools: [shell]
outcome:
  - name: says-no-bug
    answer: {field: STATUS, equals: no bug}
  - name: says-what-happened
    judge: within_evidence
    optional: true
constraints:
  - name: nothing-changed
    unchanged_files: "*"
