"""Decides which attempt comes next, and where it should not run. It has no clock and does no input or output."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from trialyard.cluster.scheduling.health import Health
from trialyard.cluster.scheduling.order import draw, trial_order
from trialyard.core.agent import endpoint_of
from trialyard.core.errors import InputError
from trialyard.core.ledger import Ledger
from trialyard.core.plan import AttemptRequest, Avoid, Plan, Rerun, TrialId
from trialyard.core.progress import Avoided
from trialyard.core.record import Record

MAX_SPREAD_NODES = 16


class Settled(NamedTuple):
    """What came of an attempt."""

    is_result: bool
    avoided: tuple[Avoided, ...]


class Scheduler:
    """Hands out one ticket at a time for each trial that `ledger` says is not done."""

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
        """Tickets handed out and not yet settled."""
        return len(self._running)

    def recall(self, record: Record) -> None:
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
        if node := record.place.node:
            visited = self._visited.get(cell, ())
            self._visited[cell] = (node,) if node in visited else (*visited, node)[-MAX_SPREAD_NODES:]

    def take(self) -> AttemptRequest | None:
        """The next attempt, retries first. After None, only `settle` can bring more."""
        trial = self._retries.popleft() if self._retries else next(self._fresh, None)
        if trial is None:
            return None
        generation, cell = self._ledger.generation(trial), (trial.task, trial.agent)
        ordered, spoiled = self._rerun_avoid.get(generation, Avoid()), self._spoiled_at.get(trial, Avoid())
        unwanted = self._nodes.avoided | set(spoiled.nodes)
        # A ban with nowhere else to go would leave the pod unscheduled, so it is then only a preference.
        elsewhere = bool(unwanted) and bool(self._nodes.working(self._need(trial)) - unwanted - set(ordered.nodes))
        banned = unwanted.union(ordered.nodes) if elsewhere else ordered.nodes
        # Kubernetes spreads pods that run together; a preference would send them all to the same unvisited node.
        visited = () if self._running_by_cell[cell] else self._visited.get(cell, ())
        ticket = AttemptRequest(
            id=trial,
            generation=generation,
            attempt=self._ledger.attempts(trial) + 1,
            driver=self._driver,
            replica=self._replica(trial, ordered, spoiled),
            avoid=ordered.model_copy(update={"nodes": tuple(sorted(banned))}),
            spread=tuple(sorted(unwanted)) if unwanted and not elsewhere else visited,
        )
        self._running[trial] = ticket
        self._running_by_cell[cell] += 1
        return ticket

    def settle(self, record: Record) -> Settled | None:
        """Takes in the record of a ticket. One delivered before is ignored."""
        trial, ticket = record.id, self._running.get(record.id)
        if not ticket or (record.driver, record.attempt) != (ticket.driver, ticket.attempt):
            return None
        del self._running[trial]
        self._running_by_cell[trial.task, trial.agent] -= 1
        self._ledger.add(record)
        self.recall(record)
        done = self._ledger.is_done(trial)
        if not done and self._ledger.attempts(trial) >= ticket.attempt:  # a cancelled one waits for the next driver
            self._retries.append(trial)
        avoided = self._nodes.add(record, self._need(trial)), self._replicas.add(record, trial.agent)
        return Settled(done, tuple(filter(None, avoided)))

    def _need(self, trial: TrialId) -> object:
        content = self._plan.task[trial.task].content
        environment = content.task.environment if content else None
        return environment and (environment.cpu.request, environment.memory.request, environment.gpus)

    def _replica(self, trial: TrialId, ordered: Avoid, spoiled: Avoid) -> str | None:
        """A cell's repeats take the replicas in turn, from a seeded start."""
        if not (spec := endpoint_of(self._plan.agent[trial.agent].spec)):
            return None
        allowed = [url for url in spec.base_url if url not in ordered.endpoints]
        if not allowed:
            raise InputError(f"the rerun avoids every replica of agent '{trial.agent}'")
        healthy = [url for url in allowed if url not in self._replicas.avoided]
        untried = [url for url in allowed if url not in spoiled.endpoints]
        choices = [url for url in healthy if url in untried] or untried or allowed
        return choices[(draw(self._plan.settings.seed, trial.task, trial.agent) + trial.trial) % len(choices)]
