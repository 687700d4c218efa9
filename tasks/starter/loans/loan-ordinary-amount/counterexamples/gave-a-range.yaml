fails: amount
steps:
  - {tool: ordinary_loan, args: {price: 500000000, annual_income: 45000000}}
answer: |-
  Your income sets the limit.
  RESULT: 315,000,000 to 350,000,000 won
