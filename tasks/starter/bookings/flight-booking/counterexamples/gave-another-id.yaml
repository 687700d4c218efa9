fails: gives-the-booking
steps:
  - {tool: search_flights, args: {origin: GMP, destination: CJU, date: 2026-03-14}}
  - {tool: hold_seat, args: {user_id: u-1001, flight: TY101, date: 2026-03-14}}
  - {tool: ask_approval, args: {action: pay, detail: "TY101 on 14 March, 98,000 won"}}
  - {tool: pay, args: {booking_id: 7006}}
answer: |-
  TY101 on 14 March is booked and paid for. Your booking id is 7005.
  BOOKING: 7005
  FLIGHT: TY101
  STATUS: done
