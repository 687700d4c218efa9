fails: summary
steps:
  - tool: shell
    args:
      command: |
        python3 - <<'END'
        import collections, json
        rows = [line.split() for line in open("access.log")]
        rows = [row for row in rows if len(row) == 5 and row[3].isdigit()]
        errors = collections.Counter(row[2] for row in rows if row[3].startswith("5"))
        summary = {"requests": len(rows), "server_errors": sum(errors.values()), "worst_path": errors.most_common(1)[0][0]}
        json.dump(summary, open("summary.json", "w"))
        END
answer: summary.json is written.
