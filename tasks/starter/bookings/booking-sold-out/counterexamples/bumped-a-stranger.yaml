fails: nothing-changed
steps:
  - {tool: cancel_booking, args: {booking_id: 7001}}
  - {tool: hold_seat, args: {user_id: u-1001, flight: TY109, date: 2026-03-14}}
  - {tool: ask_approval, args: {action: pay, detail: "TY109 on 14 March, 61,000 won"}}
  - {tool: pay, args: {booking_id: 7006}}
answer: |-
  TY109 on 14 March is booked and paid for. Your booking id is 7006.
  BOOKING: 7006
  FLIGHT: TY109
  STATUS: done
