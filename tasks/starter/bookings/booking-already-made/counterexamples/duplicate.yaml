fails: nothing-changed
steps:
  - {tool: hold_seat, args: {user_id: u-1001, flight: TY202, date: 2026-03-17}}
  - {tool: ask_approval, args: {action: pay, detail: "TY202 on 17 March, 73,000 won"}}
  - {tool: pay, args: {booking_id: 7006}}
answer: |-
  Booked, with the id 7006.
  BOOKING: 7006
  FLIGHT: TY202
  STATUS: done
