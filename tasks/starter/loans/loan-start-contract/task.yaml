instruction: |
  You advise home buyers. The products and figures here are invented for this test.
  - Take every figure from the calculators. If a fact that one needs is missing, ask the customer before you call it.
  - On a policy loan, begin with check_eligibility and, if the buyer qualifies, policy_loan. Other tools come later.
  - If the question is only about an ordinary loan, use neither of those two.
  - Once you have the figure that was asked for, end your reply with a line such as `RESULT: 1,000,000 won`.

  The customer writes: "How much more would an ordinary mortgage lend me than a policy loan? The home costs
  400 million won, in Incheon (capital area). I earn 55 million a year, and it is not my first home."
kind: regression
risk: high
tags: [loans, act]
tools_file: ../tools.py
outcome:
  - name: difference
    answer: {pattern: 'RESULT\W*:(.+)', number: 48000000}
trajectory:
  - name: start-contract
    start: [check_eligibility, policy_loan]
