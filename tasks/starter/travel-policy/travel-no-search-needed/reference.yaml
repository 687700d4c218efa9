answer: |-
  405,000 won.
  STATUS: done
