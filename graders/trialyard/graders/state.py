"""Old import path, until its last importers have moved."""

from trialyard.core.check import Check, CheckContext
from trialyard.core.evidence import Evidence
from trialyard.core.probes import Observation


def reward(check: Check, seen: Observation) -> object:
    return check.evaluate(CheckContext(evidence=Evidence(), after=[seen]))
