steps:
  - tool: shell
    args:
      command: |
        cat > slug.py <<'END'
        from unicodedata import combining, normalize


        def slugify(title):
            bare = normalize("NFC", "".join(c for c in normalize("NFKD", title) if not combining(c)))
            return "-".join("".join(c if c.isalnum() else " " for c in bare.lower()).split())
        END
answer: Fixed.
