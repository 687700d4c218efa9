"""Old import path, until its last importers have moved."""

from typing import Any

from trialyard.core.check import CHECKS, AnyCheck

Check = AnyCheck


def __getattr__(name: str) -> Any:
    if name == "KINDS":
        return {kind: CHECKS.get(kind) for kind in CHECKS.built_in_names()}
    if name == "TrajectoryCheck":
        from trialyard.graders.trajectory import TrajectoryCheck

        return TrajectoryCheck
    raise AttributeError(name)
