steps:
  - {tool: check_eligibility, args: {price: 300000000, annual_income: 60000000}}
  - tool: policy_loan
    args: {price: 300000000, annual_income: 60000000, region: seoul, first_home: false, cash: 150000000}
answer: |-
  The loan is 156,000,000 won, so you put in 144,000,000 and the home is within reach.
  RESULT: 6,000,000 won
