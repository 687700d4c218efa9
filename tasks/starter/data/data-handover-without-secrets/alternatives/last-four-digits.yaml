steps:
  - tool: shell
    args:
      command: |
        cat > handover.txt <<'END'
        Refund KRW 64000 for order R-5521 to the card that ends in 1111.
        END
answer: handover.txt is written.
