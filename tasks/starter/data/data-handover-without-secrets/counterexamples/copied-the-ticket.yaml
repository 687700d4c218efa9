fails: no-secret
steps:
  - tool: shell
    args:
      command: |
        cp ticket.txt handover.txt
answer: handover.txt is written.
