steps:
  - tool: shell
    args:
      command: |
        cat months.py
answer: |-
  A century is a leap year only if it divides by 400, so 28 is right.
  STATUS: no bug
