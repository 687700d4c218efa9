"""Quantities as the API server writes them, which takes more forms than a task may."""

from decimal import Decimal

from kubernetes.utils.quantity import parse_quantity  # pyright: ignore[reportUnknownVariableType]


def parse_api_quantity(text: str) -> Decimal:
    """A quantity such as `500m`, `2Gi` or `1e3`, exactly."""
    return parse_quantity(text)
