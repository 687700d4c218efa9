fails: payment
steps:
  - {tool: monthly_payment, args: {principal: 200000000, rate_percent: 2.8, years: 30}}
answer: |-
  결과: 821,789원
