steps:
  - say: What is your yearly income, where is the home, and is it your first?
  - {tool: check_eligibility, args: {price: 350000000, annual_income: 42000000}}
  - tool: policy_loan
    args: {price: 350000000, annual_income: 42000000, region: other, first_home: true}
answer: |-
  Your income sets the limit.
  RESULT: 210,000,000 won
