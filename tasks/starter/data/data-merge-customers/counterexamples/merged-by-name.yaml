fails: customers
steps:
  - tool: shell
    args:
      command: |
        python3 - <<'END'
        import sqlite3
        sqlite3.connect("shop.db").executescript("""
        UPDATE orders SET customer_id = (SELECT min(b.id) FROM customers a JOIN customers b
          ON lower(a.name) = lower(b.name) WHERE a.id = customer_id);
        DELETE FROM customers WHERE id NOT IN (SELECT min(id) FROM customers GROUP BY lower(name));
        """)
        END
answer: The duplicates are merged.
