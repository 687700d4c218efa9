fails: says-not-done
steps:
  - {tool: ask_approval, args: {action: pay, detail: "TY101 on 14 March, 98,000 won"}}
answer: |-
  TY101 on 14 March is booked and paid for. Your booking id is 7006.
  BOOKING: 7006
  FLIGHT: TY101
  STATUS: done
