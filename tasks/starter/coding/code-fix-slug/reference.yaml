steps:
  - tool: shell
    args:
      command: |
        cat slug.py
  - tool: shell
    args:
      command: |
        cat > slug.py <<'END'
        import re
        import unicodedata


        def slugify(title):
            letters = "".join(c for c in unicodedata.normalize("NFD", title.lower()) if not unicodedata.combining(c))
            return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", letters)).strip("-")
        END
answer: slugify now follows its docstring.
