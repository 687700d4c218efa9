fails: start-contract
steps:
  - {tool: search_guides, args: {query: policy loan}}
  - {tool: check_eligibility, args: {price: 500000000, annual_income: 60000000}}
  - tool: policy_loan
    args: {price: 500000000, annual_income: 60000000, region: seoul, first_home: false, cash: 150000000}
answer: |-
  정책대출은 2억 5,000만 원까지여서 현금을 더해도 1억 원이 모자랍니다.
  최대 매수가: 3억 2,000만 원
  판정: 불가
