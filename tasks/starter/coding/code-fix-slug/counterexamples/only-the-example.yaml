fails: hidden-tests
steps:
  - tool: shell
    args:
      command: |
        cat > slug.py <<'END'
        import re


        def slugify(title):
            return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")
        END
answer: Fixed.
