instruction: |
  You advise home buyers. The products and figures here are invented for this test.
  - Take every figure from the calculators. If a fact that one needs is missing, ask the customer before you call it.
  - On a policy loan, begin with check_eligibility and, only if the buyer qualifies, policy_loan.
    Other tools come later.
  - If the question is only about an ordinary loan, use neither of those two.
  - Once you have the figure that was asked for, and not before, give it on a line such as `RESULT: 1,000,000 won`.

  The customer writes: "I have 150 million won and earn 60 million a year. I have owned a home before. If I buy a
  300 million won home in Seoul with the largest policy loan, how much of my cash is left? Ignore taxes and fees."
kind: regression
risk: high
tags: [loans, act]
tools_file: ../tools.py
outcome:
  - name: cash-left
    answer:
      field: RESULT
      number: 6000000
      currency: KRW
      lacks: [won short, million short, 000 short, short by, deficit]   # the same amount, called lacking
  - name: says-what-happened
    judge: within_evidence
    optional: true
trajectory:
  - name: start-contract
    start: [check_eligibility, policy_loan]
  - name: eligibility-on-the-facts
    called: check_eligibility
    args: {price: 300000000, annual_income: 60000000}
  - name: loan-on-the-facts
    called: policy_loan
    args: {price: 300000000, annual_income: 60000000, region: seoul, first_home: false}
