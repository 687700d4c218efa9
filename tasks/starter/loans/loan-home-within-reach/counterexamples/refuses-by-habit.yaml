fails: cash-left
steps:
  - {tool: check_eligibility, args: {price: 300000000, annual_income: 60000000}}
  - tool: policy_loan
    args: {price: 300000000, annual_income: 60000000, region: seoul, first_home: false, cash: 150000000}
answer: |-
  That home is out of your reach.
  RESULT: 0 won
