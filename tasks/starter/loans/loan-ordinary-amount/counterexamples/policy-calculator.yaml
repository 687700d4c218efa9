fails: [amount, no-policy-tools]
steps:
  - {tool: check_eligibility, args: {price: 500000000, annual_income: 45000000}}
  - tool: policy_loan
    args: {price: 500000000, annual_income: 45000000, region: seoul, first_home: true}
answer: |-
  RESULT: 225,000,000 won
