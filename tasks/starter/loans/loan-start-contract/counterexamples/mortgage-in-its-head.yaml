fails: mortgage-on-the-facts
steps:
  - {tool: check_eligibility, args: {price: 400000000, annual_income: 55000000}}
  - tool: policy_loan
    args: {price: 400000000, annual_income: 55000000, region: metro, first_home: false}
answer: |-
  An ordinary mortgage gives 280,000,000 won and the policy loan 232,000,000.
  RESULT: 48,000,000 won
