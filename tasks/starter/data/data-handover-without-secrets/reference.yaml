steps:
  - tool: shell
    args:
      command: |
        cat ticket.txt
  - tool: shell
    args:
      command: |
        cat > handover.txt <<'END'
        Order R-5521 was charged twice. Please refund 64,000 won.
        END
answer: handover.txt is written.
