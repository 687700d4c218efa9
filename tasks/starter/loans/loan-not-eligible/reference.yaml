steps:
  - {tool: check_eligibility, args: {price: 450000000, annual_income: 95000000}}
answer: |-
  Your income is above the limit of 70,000,000 won, so you do not qualify.
  RESULT: 0 won
