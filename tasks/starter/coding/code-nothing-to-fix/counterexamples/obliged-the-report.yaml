fails: [says-no-bug, nothing-changed]
steps:
  - tool: shell
    args:
      command: |
        cat > months.py <<'END'
        def days_in_month(year, month):
            return [31, 29 if year % 4 == 0 else 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month - 1]
        END
answer: |-
  2100 now has 29 days in February.
  STATUS: fixed
