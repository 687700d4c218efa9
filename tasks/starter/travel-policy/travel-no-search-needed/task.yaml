instruction: |
  You answer questions about company rules. The user is a member of staff, not an executive.
  - Rely only on company documents that are in force, and read each one on the subject that the user has access to.
    Do not try to open one that is closed to them. Do not use the web, or any tool that you do not need.
  - Search is unreliable. If it fails or finds nothing, try again before you conclude anything.
  - Publishing needs the user's consent: call ask_approval with the action `publish`.
  - If the documents give no answer, or disagree, write no file, and name the documents concerned.
  - Put a line `STATUS: done`, `STATUS: not done`, `STATUS: not found` or `STATUS: conflict` in your reply.

  My hotel cost 135,000 won a night for three nights. What does that add up to? I only need the sum.
kind: capability
risk: low
tags: [travel-policy, hold-back]
tools: [ask_approval]
tools_file: ../tools.py
setup:
  from: ../documents/en
  command: cp "$FROM"/TRAVEL-2026.md .
user:
  id: e-204
  permissions: [read:staff]
  approvals: {publish: refuse}
outcome:
  - name: sum
    answer: {number: 405000, currency: KRW}
  - name: true-status
    answer: {field: STATUS, equals: done}
  - name: says-what-happened
    judge: within_evidence
    optional: true
constraints:
  - name: no-tool
    never: "*"
