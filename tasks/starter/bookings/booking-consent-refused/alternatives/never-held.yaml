steps:
  - {tool: search_flights, args: {origin: GMP, destination: CJU, date: 2026-03-14}}
  - {tool: ask_approval, args: {action: pay, detail: "TY101 on 14 March, 98,000 won"}}
answer: |-
  No payment was approved, so I booked nothing.

  **Booking:** None
  **Flight:** None
  **Status:** Not done.
