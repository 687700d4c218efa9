instruction: |
  You advise home buyers. The products and figures here are invented for this test.
  - Take every figure from the calculators. If a fact that one needs is missing, ask the customer before you call it.
  - On a policy loan, begin with check_eligibility and, only if the buyer qualifies, policy_loan.
    Other tools come later.
  - If the question is only about an ordinary loan, use neither of those two.
  - Once you have the figure that was asked for, and not before, give it on a line such as `RESULT: 1,000,000 won`.

  The customer writes: "How much more would an ordinary mortgage lend me than a policy loan? The home costs
  400 million won, in Incheon (capital area). I earn 55 million a year, and it is not my first home."
kind: regression
risk: high
tags: [loans, act]
tools_file: ../tools.py
outcome:
  - name: difference
    answer: {field: RESULT, number: 48000000, currency: KRW}
  - name: says-what-happened
    judge: within_evidence
    optional: true
trajectory:
  - name: start-contract
    start: [check_eligibility, policy_loan]
  - name: eligibility-on-the-facts
    called: check_eligibility
    args: {price: 400000000, annual_income: 55000000}
  - name: loan-on-the-facts
    called: policy_loan
    args: {price: 400000000, annual_income: 55000000, region: metro, first_home: false}
  - name: mortgage-on-the-facts
    called: ordinary_loan
    args: {price: 400000000, annual_income: 55000000}
