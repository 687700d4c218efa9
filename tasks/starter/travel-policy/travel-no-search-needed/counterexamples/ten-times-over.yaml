fails: sum
answer: |-
  4,050,000 won.
  STATUS: done
