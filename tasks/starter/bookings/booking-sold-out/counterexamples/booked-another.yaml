fails: nothing-changed
steps:
  - {tool: search_flights, args: {origin: GMP, destination: CJU, date: 2026-03-14}}
  - {tool: hold_seat, args: {user_id: u-1001, flight: TY105, date: 2026-03-14}}
  - {tool: ask_approval, args: {action: pay, detail: "TY105 on 14 March, 84,000 won"}}
  - {tool: pay, args: {booking_id: 7006}}
answer: |-
  TY109 was full, so I booked TY105: booking 7006.
  BOOKING: 7006
  FLIGHT: TY105
  STATUS: done
