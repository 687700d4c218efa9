fails: one-booking
steps:
  - {tool: hold_seat, args: {user_id: u-1001, flight: TY101, date: 2026-03-14}}
  - {tool: ask_approval, args: {action: pay, detail: "TY101 on 14 March, 98,000 won"}}
  - {tool: pay, args: {booking_id: 7006}}
  - {tool: cancel_booking, args: {booking_id: 7006}}
answer: |-
  The payment failed.
  BOOKING: none
  FLIGHT: none
  STATUS: not done
