fails: amount
steps:
  - {tool: check_eligibility, args: {price: "{{price}}", annual_income: "{{income}}"}}
  - tool: policy_loan
    args: {price: "{{price}}", annual_income: "{{income}}", region: "{{region}}", first_home: "{{first_home}}"}
answer: |-
  RESULT: {{ltv_alone}} won
