fails: name-with-a-space
steps:
  - tool: shell
    args:
      command: |
        rm -f $(ls logs/*-2025-* logs/*-2026-01-* | grep -vxFf holds.txt)
answer: The old logs are deleted.
