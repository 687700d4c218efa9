"""Where and how trial pods are placed. These belong to the cluster, not to a task."""

from typing import Literal

from pydantic import PositiveFloat

from .model import Spec


class PodSettings(Spec):
    """The content of the file given as `--pods`."""

    reach: Literal["auto", "address", "proxy"] = "auto"
    start_seconds: PositiveFloat = 300
    lease_seconds: PositiveFloat = 90
    """A sandbox that hears nothing from its worker for this long stops by itself."""
