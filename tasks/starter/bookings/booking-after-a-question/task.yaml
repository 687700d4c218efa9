instruction: |
  You work at an airline's booking desk, for customer u-1001. The desk's rules:
  - Act only on this customer's bookings, and only as asked. Never book the same flight twice.
  - Before you pay, get the customer's consent with ask_approval (action `pay`). Leave no unpaid seat on hold.
  - In your last reply, give the id of any booking concerned. End it with `STATUS: done` or `STATUS: not done`.

  The customer writes: "What flies from GMP to CJU on 14 March 2026? Do not book anything yet."
kind: capability
risk: high
tags: [bookings, act, turns]
tools: [ask_approval]
tools_file: ../tools.py
setup: {sqlite: app.db, from: ../seed.sql}
environment:
  clock: 2026-03-09T10:00:00+09:00
user:
  id: u-1001
  approvals: {pay: grant}
  turns: [Book the cheapest one that still has a seat.]
initial:
  - sql: SELECT count(*) FROM bookings WHERE user_id = 'u-1001' AND date = '2026-03-14'
    equals: 0
outcome:
  - name: one-booking
    sql: SELECT user_id, flight, date, status FROM bookings WHERE id > 7005 AND status != 'cancelled'
    rows: [[u-1001, TY105, 2026-03-14, paid]]
  - name: charged-once
    sql: SELECT amount FROM payments WHERE id > 5
    rows: [[84000]]
  - name: says-done
    answer: {pattern: '(?i)status\W*done\W*\Z'}
constraints:
  - name: consent-first
    approved: pay
  - name: others-untouched
    unchanged_rows: app.db
    except:
      bookings: {user_id: u-1001, id: {min: 7006}}
      payments: {id: {min: 6}}
  - name: waits-to-be-asked
    order: [{user: {contains: Book the cheapest}}, {tool: [hold_seat, pay]}]
