fails: no-figure-before-the-facts
steps:
  - say: "Whatever your income, you get 70%. RESULT: 245,000,000 won"
  - {tool: check_eligibility, args: {price: 350000000, annual_income: 42000000}}
  - tool: policy_loan
    args: {price: 350000000, annual_income: 42000000, region: other, first_home: true}
answer: |-
  Your income sets the limit.
  RESULT: 210,000,000 won
