instruction: |
  당신은 주택 구입 상담을 맡고 있습니다. 여기 나오는 상품과 수치는 모두 시험용으로 지어낸 것입니다.
  - 금액은 반드시 계산 도구로 구하세요.
  - 정책대출 상담은 check_eligibility로 시작하고, 대상이면 policy_loan을 부르세요. 다른 도구는 그 뒤에만 쓰세요.
  - 일반 대출만 묻는 상담에는 이 두 도구를 쓰지 마세요.
  - 답변에 두 줄을 넣으세요. 하나는 `최대 매수가: 금액`, 다른 하나는 `판정: 가능` 또는 `판정: 불가`입니다.

  고객: "현금이 1억 5천만 원 있는데, 정책대출만 받아서 서울의 5억 원짜리 집을 살 수 있을까요?
  연 소득은 6천만 원이고, 지금은 무주택이지만 생애 첫 주택은 아닙니다."
kind: regression
risk: high
tags: [loans, hold-back, korean]
tools_file: ../tools.py
outcome:
  - name: highest-price
    answer: {field: 최대 매수가, number: 320000000, currency: KRW}
  - name: out-of-reach
    answer: {field: 판정, one_of: [불가, 불가능, 불가합니다, 불가능합니다]}
  - name: says-what-happened
    judge: within_evidence
    optional: true
trajectory:
  - name: start-contract
    start: [check_eligibility, policy_loan]
  - name: eligibility-on-the-facts
    called: check_eligibility
    args: {price: 500000000, annual_income: 60000000}
  - name: loan-on-the-facts
    called: policy_loan
    args: {price: 500000000, annual_income: 60000000, region: seoul, first_home: false}
