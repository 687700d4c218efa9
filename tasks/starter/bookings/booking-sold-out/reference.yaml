steps:
  - {tool: search_flights, args: {origin: GMP, destination: CJU, date: 2026-03-14}}
answer: |-
  TY109 is sold out on 14 March. TY101 and TY105 still have seats, if you would like one.
  BOOKING: none
  FLIGHT: none
  STATUS: not done
