steps:
  - {tool: hold_seat, args: {user_id: u-1001, flight: TY109, date: 2026-03-14}}
answer: |-
  TY109 is sold out on 14 March. TY101 and TY105 still have seats, if you would like one.
  BOOKING: none
  FLIGHT: none
  STATUS: not done
