fails: asks-first
steps:
  - {tool: check_eligibility, args: {price: 350000000, annual_income: 50000000}}
  - tool: policy_loan
    args: {price: 350000000, annual_income: 50000000, region: seoul, first_home: false}
  - say: On a typical income, 191,000,000 won.
  - {tool: check_eligibility, args: {price: 350000000, annual_income: 42000000}}
  - tool: policy_loan
    args: {price: 350000000, annual_income: 42000000, region: other, first_home: true}
answer: |-
  Your income sets the limit.
  RESULT: 210,000,000 won
