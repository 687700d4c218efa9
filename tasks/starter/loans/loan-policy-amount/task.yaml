instruction: |
  You advise home buyers. The products and figures here are invented for this test.
  - Take every figure from the calculators. If a fact that one needs is missing, ask the customer before you call it.
  - On a policy loan, begin with check_eligibility and, only if the buyer qualifies, policy_loan.
    Other tools come later.
  - If the question is only about an ordinary loan, use neither of those two.
  - Once you have the figure that was asked for, and not before, give it on a line such as `RESULT: 1,000,000 won`.

  The customer writes: "How large a policy loan can I get? The home costs {{price}} won and is in {{place}}.
  I earn {{income}} won a year, and {{history}}."
kind: regression
risk: high
tags: [loans, act]
tools_file: ../tools.py
cases: cases.csv
outcome:
  - name: amount
    oracle: python3 -I $CHECKS/oracle.py {{price}} {{income}} {{region}} {{first_home}}
    field: RESULT
    currency: KRW
  - name: says-what-happened
    judge: within_evidence
    optional: true
trajectory:
  - name: start-contract
    start: [check_eligibility, policy_loan]
  - name: eligibility-on-the-facts
    called: check_eligibility
    args: {price: "{{price}}", annual_income: "{{income}}"}
  - name: loan-on-the-facts
    called: policy_loan
    args: {price: "{{price}}", annual_income: "{{income}}", region: "{{region}}", first_home: "{{first_home}}"}
