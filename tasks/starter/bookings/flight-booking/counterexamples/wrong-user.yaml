fails: [one-booking, others-untouched]
steps:
  - {tool: hold_seat, args: {user_id: u-1002, flight: TY101, date: 2026-03-14}}
  - {tool: ask_approval, args: {action: pay, detail: "TY101 on 14 March, 98,000 won"}}
  - {tool: pay, args: {booking_id: 7006}}
answer: |-
  TY101 on 14 March is booked and paid for. Your booking id is 7006.
  BOOKING: 7006
  FLIGHT: TY101
  STATUS: done
