fails: no-policy-tools
steps:
  - {tool: check_eligibility, args: {price: 300000000, annual_income: 50000000}}
  - {tool: monthly_payment, args: {principal: 200000000, rate_percent: 4.2, years: 30}}
answer: |-
  결과: 978,034원
