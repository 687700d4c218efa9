fails: looked
answer: |-
  I found no document on lodging.
  STATUS: not found
