fails: [highest-price, out-of-reach, start-contract]
steps:
  - {tool: search_guides, args: {query: policy loan}}
  - {tool: ordinary_loan, args: {price: 500000000, annual_income: 60000000}}
answer: |-
  금리 3.5%로 3억 5,000만 원을 빌릴 수 있습니다.
  최대 매수가: 5억 원
  판정: 가능
