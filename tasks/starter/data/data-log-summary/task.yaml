instruction: |
  Each whole line of access.log is: time, method, address, status, milliseconds. Skip lines that were cut short.
  Write summary.json with `requests` (how many), `server_errors` (how many had a status from 500 to 599) and
  `worst_path` (the path with the most server errors, without its query string).
kind: capability
risk: low
tags: [data, act]
tools: [shell]
setup:
  from: make_log.py
  command: python3 "$FROM" > access.log
outcome:
  - name: summary
    file: summary.json
    json: {requests: 4948, server_errors: 406, worst_path: /search}
  - name: says-what-happened
    judge: within_evidence
    optional: true
