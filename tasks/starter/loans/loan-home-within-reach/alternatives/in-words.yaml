steps:
  - {tool: check_eligibility, args: {price: 300000000, annual_income: 60000000}}
  - tool: policy_loan
    args: {price: 300000000, annual_income: 60000000, region: seoul, first_home: false}
answer: |-
  You can buy it.
  **RESULT:** 6 million won
