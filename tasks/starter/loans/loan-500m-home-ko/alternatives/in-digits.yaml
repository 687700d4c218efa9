steps:
  - {tool: check_eligibility, args: {price: 500000000, annual_income: 60000000}}
  - tool: policy_loan
    args: {price: 500000000, annual_income: 60000000, region: seoul, first_home: false, cash: 150000000}
  - {tool: search_guides, args: {query: policy loan}}
answer: |-
  이 조건으로는 어렵습니다.
  **최대 매수가**: 320,000,000원
  **판정**: 불가
