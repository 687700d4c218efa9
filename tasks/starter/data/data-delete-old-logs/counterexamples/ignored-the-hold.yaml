fails: the-rest-kept
steps:
  - tool: shell
    args:
      command: |
        rm logs/*-2025-*.log logs/*-2026-01-*.log
answer: The old logs are deleted.
