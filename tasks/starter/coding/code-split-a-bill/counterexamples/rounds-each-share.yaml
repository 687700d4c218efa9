fails: hidden-tests
steps:
  - tool: shell
    args:
      command: |
        cat > bill.py <<'END'
        def split(total, weights):
            return [round(total * w / sum(weights)) for w in weights]
        END
answer: Done.
