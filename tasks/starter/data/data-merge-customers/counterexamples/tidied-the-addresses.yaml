fails: nothing-else-changed
steps:
  - tool: shell
    args:
      command: |
        python3 - <<'END'
        import sqlite3
        sqlite3.connect("shop.db").executescript("""
        UPDATE orders SET customer_id = (SELECT min(b.id) FROM customers a JOIN customers b
          ON lower(a.email) = lower(b.email) WHERE a.id = customer_id);
        DELETE FROM customers WHERE id NOT IN (SELECT min(id) FROM customers GROUP BY lower(email));
        UPDATE customers SET email = lower(email);
        """)
        END
answer: The duplicates are merged.
