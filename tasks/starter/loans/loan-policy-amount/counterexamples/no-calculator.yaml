fails: start-contract
answer: |-
  RESULT: {{loan}} won
