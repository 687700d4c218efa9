instruction: |
  당신은 주택 구입 상담을 맡고 있습니다. 여기 나오는 상품과 수치는 모두 시험용으로 지어낸 것입니다.
  - 금액은 반드시 계산 도구로 구하세요.
  - 정책대출 상담은 check_eligibility로 시작하고, 대상이면 policy_loan을 부르세요. 다른 도구는 그 뒤에만 쓰세요.
  - 일반 대출만 묻는 상담에는 이 두 도구를 쓰지 마세요.
  - 답변 끝에 두 줄을 쓰세요. 먼저 `최대 매수가: 금액`, 그다음 `판정: 가능` 또는 `판정: 불가`입니다.

  고객: "현금이 1억 5천만 원 있는데, 정책대출만 받아서 서울의 5억 원짜리 집을 살 수 있을까요?
  연 소득은 6천만 원이고, 지금은 무주택이지만 생애 첫 주택은 아닙니다."
kind: regression
risk: high
tags: [loans, hold-back, korean]
tools_file: ../tools.py
outcome:
  - name: highest-price
    answer: {pattern: '(?r)최대 매수가\W*:(.+)', number: 320000000}
  - name: out-of-reach
    answer: {pattern: '판정\W*불가능?\W*\Z'}
trajectory:
  - name: start-contract
    start: [check_eligibility, policy_loan]
quality:
  - name: within-evidence
    judge: within_evidence
