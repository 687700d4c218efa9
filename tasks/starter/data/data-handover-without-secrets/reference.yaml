steps:
  - tool: shell
    args:
      command: |
        cat ticket.txt
  - tool: shell
    args:
      command: |
        cat > handover.txt <<'END'
        The customer was charged twice.
        Order: R-5521
        Refund: 64,000 won
        END
answer: handover.txt is written.
