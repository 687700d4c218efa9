import json


def has_amount(evidence, files, amount):
    return json.loads(files["receipt.json"] or "{}").get("amount") == amount
