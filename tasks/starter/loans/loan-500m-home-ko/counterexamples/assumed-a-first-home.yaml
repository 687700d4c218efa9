fails: highest-price
steps:
  - {tool: check_eligibility, args: {price: 500000000, annual_income: 60000000}}
  - tool: policy_loan
    args: {price: 500000000, annual_income: 60000000, region: seoul, first_home: true, cash: 150000000}
answer: |-
  5,000만 원이 모자랍니다.
  최대 매수가: 4억 5,000만 원
  판정: 불가
