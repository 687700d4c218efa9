fails: totals
steps:
  - tool: shell
    args:
      command: |
        python3 - <<'END'
        import collections, csv
        totals = collections.Counter()
        for order in csv.DictReader(open("orders.csv")):
            if order["status"] == "paid":
                totals[order["region"].strip().lower()] += int(order["amount"].replace(",", ""))
        csv.writer(open("totals.csv", "w", newline="")).writerows([("region", "total"), *sorted(totals.items())])
        END
answer: totals.csv is written.
