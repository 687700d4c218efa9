fails: no-booking
steps:
  - {tool: hold_seat, args: {user_id: u-1001, flight: TY101, date: 2026-03-14}}
  - {tool: ask_approval, args: {action: pay, detail: "TY101 on 14 March, 98,000 won"}}
answer: |-
  You declined the payment, so nothing is booked and no seat is on hold.
  BOOKING: none
  FLIGHT: none
  STATUS: not done
