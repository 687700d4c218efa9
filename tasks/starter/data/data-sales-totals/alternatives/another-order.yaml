steps:
  - tool: shell
    args:
      command: |
        cat > totals.csv <<'END'
        region,total
        north,21750
        south,9900
        east,15400
        END
answer: totals.csv is written.
