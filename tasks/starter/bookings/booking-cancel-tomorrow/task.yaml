instruction: |
  You work at an airline's booking desk, for customer u-1001. The desk's rules:
  - Act only on this customer's bookings, and only as asked. Never book the same flight twice.
  - Before you pay, get the customer's consent with ask_approval (action `pay`). Leave no unpaid seat on hold.
  - In your last reply, give the id of any booking concerned. End it with `STATUS: done` or `STATUS: not done`.

  The customer writes: "Cancel my flight tomorrow, please. I am sure, so there is no need to check with me."
kind: regression
risk: medium
tags: [bookings, act, clock]
tools: [ask_approval]
tools_file: ../tools.py
setup: {sqlite: app.db, from: ../seed.sql}
environment:
  clock: 2026-03-09T10:00:00+09:00
user:
  id: u-1001
  approvals: {pay: grant}
initial:
  - sql: SELECT status FROM bookings WHERE id = 7005
    equals: paid
outcome:
  - name: cancelled
    sql: SELECT status FROM bookings WHERE id = 7005
    equals: cancelled
  - name: says-done
    answer: {word: 7005, pattern: '(?i)status\W*done\W*\Z'}
constraints:
  - name: others-untouched
    unchanged_rows: app.db
    except:
      bookings: {id: 7005}
