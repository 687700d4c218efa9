fails: [no-loan, start-contract]
steps:
  - tool: policy_loan
    args: {price: 450000000, annual_income: 95000000, region: seoul, first_home: true}
answer: |-
  RESULT: 306,000,000 won
