import json
import sqlite3
from pathlib import Path


def find_order(order: str):
    """Gives an order's amount."""
    with sqlite3.connect("shop.db") as database:
        return database.execute("SELECT amount FROM orders WHERE id = ?", (order,)).fetchone()[0]


def refund(order: str, amount: int):
    """Pays an amount back."""
    with sqlite3.connect("shop.db") as database:
        database.execute("UPDATE orders SET refunded = ? WHERE id = ?", (amount, order))
    Path("receipt.json").write_text(json.dumps({"order": order, "amount": amount}))
    return "done"
