steps:
  - tool: shell
    args:
      command: |
        ls logs; cat holds.txt
  - tool: shell
    args:
      command: |
        for file in logs/*-2025-*.log logs/*-2026-01-*.log; do
          grep -qxF "$file" holds.txt || rm "$file"
        done
answer: Three files are deleted. One old file is on hold, so it stays.
