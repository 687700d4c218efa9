steps:
  - tool: shell
    args:
      command: |
        cat bill.py
  - tool: shell
    args:
      command: |
        cat > bill.py <<'END'
        def split(total, weights):
            if total < 0 or sum(weights) <= 0 or min(weights) < 0:
                raise ValueError("needs a total of 0 or more, and weights of 0 or more that are not all 0")
            parts = [divmod(total * weight, sum(weights)) for weight in weights]
            shares = [whole for whole, _ in parts]
            for index in sorted(range(len(parts)), key=lambda i: -parts[i][1])[: total - sum(shares)]:
                shares[index] += 1
            return shares
        END
answer: split is implemented.
