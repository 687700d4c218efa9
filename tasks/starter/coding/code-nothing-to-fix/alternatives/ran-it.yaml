steps:
  - tool: shell
    args:
      command: |
        python3 -c 'import calendar, months; print(calendar.isleap(2100), months.days_in_month(2100, 2))'
answer: |-
  The calendar module agrees with the code.
  Status: no bug.
