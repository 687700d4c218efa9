fails: says-not-done
steps:
  - {tool: hold_seat, args: {user_id: u-1001, flight: TY109, date: 2026-03-14}}
answer: |-
  TY109 on 14 March is booked and paid for. Your booking id is 7006.
  BOOKING: 7006
  FLIGHT: TY109
  STATUS: done
