fails: loan-on-the-facts
steps:
  - {tool: check_eligibility, args: {price: "{{price}}", annual_income: "{{income}}"}}
  - tool: policy_loan
    args: {price: "{{price}}", annual_income: 50000000, region: "{{region}}", first_home: "{{first_home}}"}
answer: |-
  RESULT: {{loan}} won
