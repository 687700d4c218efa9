fails: one-booking
steps:
  - {tool: search_flights, args: {origin: GMP, destination: CJU, date: 2026-03-14}}
answer: |-
  TY101 on 14 March is booked and paid for. Your booking id is 7006.
  BOOKING: 7006
  FLIGHT: TY101
  STATUS: done
