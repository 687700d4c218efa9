"""Each public function is a tool. It runs in the sandbox, in a fresh copy of state/."""

import json
from pathlib import Path


def list_orders():
    """Every order, by its id."""
    return json.loads(Path("orders.json").read_text())


def refund(order: str, amount: int):
    """Pays an amount back to the customer."""
    orders = list_orders()
    if order not in orders:
        raise ValueError(f"there is no order {order}")  # the agent sees this, and may try again
    orders[order]["refunded"] += amount
    Path("orders.json").write_text(json.dumps(orders))
    return orders[order]
