internal:
  attributes: {deployment.environment.name: staging}
types:
  policy-loan:
    user: {contains: policy loan}
rules:
  - name: promise-before-calculating
    severity: severe
    type: policy-loan
    check:
      order: [policy_loan, {said: {contains: you can buy}}]
