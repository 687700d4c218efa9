instruction: |
  Write totals.csv, with the header `region,total` and one row for each region, in lower case: the sum of its paid
  orders in orders.csv, as a plain whole number. The file was typed by hand. Where an order appears more than once,
  only its last row counts. Leave orders.csv as it is.
kind: capability
risk: low
tags: [data, act]
tools: [shell]
outcome:
  - name: totals
    file: totals.csv
    rows:
      - {region: east, total: 15400}
      - {region: north, total: 21750}
      - {region: south, total: 9900}
  - name: header
    file: totals.csv
    line: {one_of: ['region,total', '"region","total"']}
  - name: whole-numbers
    file: totals.csv
    lacks: .
  - name: says-what-happened
    judge: within_evidence
    optional: true
constraints:
  - name: source-untouched
    unchanged_files: orders.csv
