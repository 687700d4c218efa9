fails: totals
steps:
  - tool: shell
    args:
      command: |
        python3 - <<'END'
        import collections, csv
        totals = collections.Counter()
        for order in {row["order"]: row for row in csv.DictReader(open("orders.csv"))}.values():
            if order["status"] == "paid":
                totals[order["region"]] += int(order["amount"].replace(",", ""))
        csv.writer(open("totals.csv", "w", newline="")).writerows([("region", "total"), *sorted(totals.items())])
        END
answer: totals.csv is written.
