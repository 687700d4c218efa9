fails: payment
steps:
  - {tool: monthly_payment, args: {principal: 200000000, rate_percent: 4.2, years: 30}}
answer: |-
  결과: 979,034원
