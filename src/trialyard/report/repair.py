"""Which trials a rerun replaces, and where their replacements must not run."""

import time

import numpy as np

from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.core.plan import Avoid, Rerun, TrialId
from trialyard.core.stops import Blame
from trialyard.report.build import RunAnalysis
from trialyard.report.table import Ints


def order_rerun(analysis: RunAnalysis, incident: str | None, *, anywhere: bool = False) -> Rerun | None:
    """The order to replace an incident's trials or, with none named, those that infrastructure left undetermined.

    An incident's passes are replaced too: rerunning only failures would give real ones a second chance. None means
    that there is nothing new to order, as when the same rerun was cut short.
    """
    table, run = analysis.table, analysis.run
    reruns = run.reruns()
    reason = f"incident {incident}" if incident else "undetermined"
    if not table.complete:
        if reruns and reruns[-1].reason == reason:
            return None
        raise InputError(f"run '{run.id}' is unfinished; first: trialyard resume {run.id}")
    spoiled = table.outcome.where(lambda outcome: outcome.blame is Blame.INFRASTRUCTURE)
    rows = _rows_of(analysis, incident) if incident else np.flatnonzero(table.result & spoiled)
    trials = table.trials(rows)
    if not trials:
        return None
    return Rerun(
        generation=max((rerun.generation for rerun in reruns), default=0) + 1,
        created=time.time(),
        reason=reason,
        trials=tuple(sorted(trials)),
        avoid=Avoid() if anywhere else _avoid(analysis, incident, trials),
    )


def _rows_of(analysis: RunAnalysis, name: str) -> Ints:
    if name not in analysis.incidents:
        raise InputError(f"run '{analysis.run.id}' has no incident '{name}'; {nearest(name, analysis.incidents)}")
    incident, cause = analysis.incidents[name]
    if incident.state != "open":
        raise InputError(f"incident {name} needs no rerun. {incident.advice}")
    return cause.rows[~analysis.table.replaced[cause.rows]]


def _avoid(analysis: RunAnalysis, name: str | None, trials: list[TrialId]) -> Avoid:
    """The incident's own place and every silently faulty one, unless that leaves nowhere to run."""
    table = analysis.table
    causes = [cause for other, (_, cause) in analysis.incidents.items() if cause.silent or other == name]
    nodes, zones, endpoints = (
        {cause.value for cause in causes if cause.dimension == dimension} for dimension in ("node", "zone", "endpoint")
    )
    if not any(place.node and place.node not in nodes and place.zone not in zones for place in table.place.values):
        nodes, zones = set[str](), set[str]()
    for agent in sorted({trial.agent for trial in trials}):
        endpoint = table.plan.agent[agent].requirements.endpoint
        if endpoint and endpoints.issuperset(endpoint.base_url):
            if any(cause.silent and cause.value in endpoint.base_url for cause in causes):
                raise InputError(f"{agent} has no sound replica left; fix {endpoint.base_url[0]}, then add --anywhere")
            endpoints.difference_update(endpoint.base_url)  # one that is still down says so, and costs no score
    return Avoid(nodes=tuple(sorted(nodes)), zones=tuple(sorted(zones)), endpoints=tuple(sorted(endpoints)))
