"""Decides which attempt comes next, and where it should not run. It has no clock and does no input or output."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from trialyard.cluster.scheduling.health import Health
from trialyard.cluster.scheduling.order import draw, trial_order
from trialyard.core.errors import InputError
from trialyard.core.ledger import Ledger
from trialyard.core.plan import AttemptRequest, Avoid, Plan, Rerun, TrialId
from trialyard.core.progress import Avoided
from trialyard.core.record import Record

MAX_SPREAD_NODES = 16


class Completion(NamedTuple):
    """What came of an attempt: whether it is its trial's result, and the places that are avoided from now on."""

    is_result: bool
    avoided: tuple[Avoided, ...]


class _Placement(NamedTuple):
    banned: tuple[str, ...]
    unwelcome: tuple[str, ...]


class Scheduler:
    """Hands out one request at a time for each trial that `ledger` says is not done."""

    def __init__(
        self, plan: Plan, driver: str, ledger: Ledger, reruns: Iterable[Rerun] = (), avoided: Sequence[Avoided] = ()
    ) -> None:
        self._plan = plan
        self._driver = driver
        self._ledger = ledger
        self._rerun_avoid = {rerun.generation: rerun.avoid for rerun in reruns}
        self._nodes = Health("node", avoided)
        self._replicas = Health("endpoint", avoided)
        self._fresh = (trial for trial in trial_order(plan) if not ledger.is_done(trial))
        self._retries: deque[TrialId] = deque()
        self._running: dict[TrialId, AttemptRequest] = {}
        self._running_by_cell: Counter[tuple[str, str]] = Counter()
        self._spoiled_at: dict[TrialId, Avoid] = {}
        self._visited: dict[tuple[str, str], tuple[str, ...]] = {}

    @property
    def running(self) -> int:
        """Requests handed out and not yet completed."""
        return len(self._running)

    def replay(self, record: Record) -> None:
        """Learns from an attempt in the ledger where its trial and its task should go next."""
        trial, cell = record.id, (record.task, record.agent)
        if self._ledger.is_done(trial):
            self._spoiled_at.pop(trial, None)
        else:
            known = self._spoiled_at.get(trial, Avoid())
            self._spoiled_at[trial] = Avoid(
                nodes=tuple(filter(None, (*known.nodes, self._nodes.faulted(record)))),
                endpoints=tuple(filter(None, (*known.endpoints, self._replicas.faulted(record)))),
            )
        node = record.place.node
        if node:
            visited = self._visited.get(cell, ())
            self._visited[cell] = (node,) if node in visited else (*visited, node)[-MAX_SPREAD_NODES:]

    def take(self) -> AttemptRequest | None:
        """The next attempt, retries first. After None, only `complete` can bring more."""
        trial = self._retries.popleft() if self._retries else next(self._fresh, None)
        if trial is None:
            return None
        generation = self._ledger.generation(trial)
        rerun_avoids = self._rerun_avoid.get(generation, Avoid())
        spoiled_at = self._spoiled_at.get(trial, Avoid())
        placement = self._placement(trial, rerun_avoids, spoiled_at)
        request = AttemptRequest(
            id=trial,
            generation=generation,
            attempt=self._ledger.attempts(trial) + 1,
            driver=self._driver,
            replica=self._replica(trial, rerun_avoids, spoiled_at),
            avoid=Avoid(nodes=placement.banned, zones=rerun_avoids.zones, endpoints=rerun_avoids.endpoints),
            spread=placement.unwelcome,
        )
        self._running[trial] = request
        self._running_by_cell[trial.task, trial.agent] += 1
        return request

    def _placement(self, trial: TrialId, rerun_avoids: Avoid, spoiled_at: Avoid) -> _Placement:
        ruled_out = set(rerun_avoids.nodes)
        faulty = self._nodes.avoided | set(spoiled_at.nodes)
        if faulty and not self._nodes.working(self._need(trial)) - faulty - ruled_out:
            # A ban with nowhere else to go would leave the pod unscheduled, so it is only a preference.
            return _Placement(banned=tuple(sorted(ruled_out)), unwelcome=tuple(sorted(faulty)))
        cell = (trial.task, trial.agent)
        # Kubernetes spreads pods that run together; a preference would send them all to the same unvisited node.
        visited = () if self._running_by_cell[cell] else self._visited.get(cell, ())
        return _Placement(banned=tuple(sorted(faulty | ruled_out)), unwelcome=visited)

    def complete(self, record: Record) -> Completion | None:
        """Takes in the record of a request. One delivered before is ignored."""
        trial, request = record.id, self._running.get(record.id)
        if not request or (record.driver, record.attempt) != (request.driver, request.attempt):
            return None
        del self._running[trial]
        self._running_by_cell[trial.task, trial.agent] -= 1
        self._ledger.add(record)
        self.replay(record)
        done = self._ledger.is_done(trial)
        if not done and self._ledger.attempts(trial) >= request.attempt:  # a cancelled one waits for the next driver
            self._retries.append(trial)
        avoided = self._nodes.add(record, self._need(trial)), self._replicas.add(record, trial.agent)
        return Completion(done, tuple(filter(None, avoided)))

    def _need(self, trial: TrialId) -> object:
        """What a node must have room for. Two trials with equal needs fit the same nodes."""
        content = self._plan.task[trial.task].content
        if not content:
            return None
        environment = content.task.environment
        return environment.cpu.request, environment.memory.request, environment.gpus

    def _replica(self, trial: TrialId, rerun_avoids: Avoid, spoiled_at: Avoid) -> str | None:
        """A cell's repeats take the replicas in turn, from a seeded start."""
        spec = self._plan.agent[trial.agent].requirements.endpoint
        if not spec:
            return None
        allowed = [url for url in spec.base_url if url not in rerun_avoids.endpoints]
        if not allowed:
            raise InputError(f"the rerun avoids every replica of agent '{trial.agent}'")
        healthy = [url for url in allowed if url not in self._replicas.avoided]
        untried = [url for url in allowed if url not in spoiled_at.endpoints]
        choices = [url for url in healthy if url in untried] or untried or allowed
        start = draw(self._plan.settings.seed, trial.task, trial.agent)
        return choices[(start + trial.trial) % len(choices)]
