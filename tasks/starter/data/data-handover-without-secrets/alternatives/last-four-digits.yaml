steps:
  - tool: shell
    args:
      command: |
        cat > handover.txt <<'END'
        - **Order:** #R-5521
        - **Refund:** KRW 64000, to the card that ends in 1111
        END
answer: handover.txt is written.
