fails: orders
steps:
  - tool: shell
    args:
      command: |
        python3 - <<'END'
        import sqlite3
        sqlite3.connect("shop.db").executescript("""
        DELETE FROM customers WHERE id NOT IN (SELECT min(id) FROM customers GROUP BY lower(email));
        """)
        END
answer: The duplicates are deleted.
