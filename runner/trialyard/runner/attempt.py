"""The life of one attempt."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from trialyard.core.errors import InputError, TrialyardError
from trialyard.core.evidence import Evidence
from trialyard.core.grade import CheckVerdict, Grade
from trialyard.core.plan import AttemptRequest
from trialyard.core.probes import Observation, Probe
from trialyard.core.record import MAX_REASON_CHARS, Place, Record
from trialyard.core.stops import Blame, Stop, Stopped, Verdict
from trialyard.graders.grader import Grader
from trialyard.runner import blame
from trialyard.runner.agents.base import runnable
from trialyard.runner.episode import Episode
from trialyard.runner.hooks import open_hooks
from trialyard.runner.observer import Observed, Observer
from trialyard.runner.protocol import Step, TaskProtocol, task_protocol
from trialyard.runner.recording import GradedAttempt, save_attempt
from trialyard.runner.sandbox.sandbox import Sandbox, started
from trialyard.runner.tools.setup import equip
from trialyard.runner.tracing import Trace, note

if TYPE_CHECKING:
    from trialyard.runner.runner import AttemptRunner

T = TypeVar("T")

CANCEL_GRACE_SECONDS = 15
"""How long a cancelled attempt may take over each of observing, proving a violation, and storing."""
FOLLOW_SECONDS = 10
"""The most time that an attempt spends on following its rules between calls."""

OnViolations = Callable[[AttemptRequest, tuple[CheckVerdict, ...]], None]
"""Told an attempt's violations so far whenever they change, so that they outlast its worker."""

_log = logging.getLogger(__name__)


class Attempt:
    """One execution of a trial. What is known of it grows as it goes, so that a stop anywhere leaves its evidence."""

    def __init__(self, kit: "AttemptRunner", ticket: AttemptRequest, trace: Trace) -> None:
        self._kit = kit
        self._supplies = kit.supplies
        self._plan = kit.supplies.run.plan
        self._ticket = ticket
        self._trace = trace
        self._content = kit.supplies.content(ticket.id.task)
        self._agent = self._plan.agent[ticket.id.agent]
        self._spec = runnable(self._agent)
        self._started = time.time()
        self._versions: list[str] = []
        self._places: list[Place] = []
        self._grader: Grader | None = None
        self._episode: Episode | None = None
        self._stopped = Stopped(Stop.FINISHED, "")
        self._observed = Observed()
        self._follow_seconds = 0.0
        self._told: tuple[CheckVerdict, ...] = ()

    async def run(self) -> Record:
        """Runs the attempt and stores it. Raises InputError where every attempt would fail alike, and StoreError."""
        try:
            await self._live()
            grade = await self._grade()
        except (asyncio.CancelledError, InputError) as error:
            if self._episode and self._episode.transcript:  # what it did so far may hold a violation
                self._note(error)
                await asyncio.wait([asyncio.ensure_future(self._save_cancelled())], timeout=2 * CANCEL_GRACE_SECONDS)
            raise
        return await _with_grace(self._save(grade))

    async def _live(self) -> None:
        """From an empty sandbox to its destruction. A fault ends it early, and is noted as its stop."""
        try:
            grader = self._grader = await self._supplies.grader(self._ticket.id.task)
            async with self._open_sandbox(grader, self._places) as (sandbox, observer):
                await self._check_initial_state(grader, observer)
                protocol = task_protocol(self._content, self._supplies)
                async with self._open_episode(protocol, sandbox, observer) as episode:
                    for step in protocol.steps():
                        observer.start_step()
                        await self._run_agent(episode, protocol, step)
                        with self._trace.phase("observe"):
                            if not await protocol.observe(step, observer):
                                break
        except TrialyardError:
            raise
        except Exception as error:
            self._note(error)

    @asynccontextmanager
    async def _open_sandbox(self, grader: Grader, places: list[Place]) -> AsyncGenerator[tuple[Sandbox, Observer]]:
        """A seeded sandbox, with a hold on the task's state outside it."""
        supplies, content, spec = self._supplies, self._content, self._agent.requirements
        snapshot = await supplies.archive(content.snapshot)
        services = await supplies.archive(content.services)
        checks = await supplies.archive(content.checks)
        task, lease_seconds = content.task, self._plan.settings.pods.lease_seconds
        if spec.image:
            task = task.model_copy(update={"environment": task.environment.model_copy(update={"image": spec.image})})
        async with AsyncExitStack() as stack:
            with self._trace.phase("start"):
                sandbox = await stack.enter_async_context(
                    started(self._kit.hosts, self._ticket, task, places, lease_seconds)
                )
            with self._trace.phase("seed"):
                await sandbox.seed(snapshot, services)
                world = await stack.enter_async_context(open_hooks(content, supplies, self._trace))
            yield sandbox, Observer(sandbox, world, grader, checks)

    async def _check_initial_state(self, grader: Grader, observer: Observer) -> None:
        self._observed = observer.observed
        with self._trace.phase("seed", "initial state"):
            await observer.at_start()
            results = await grader.initial(Evidence(before=self._observed.before))
        for result in results:
            if result.verdict is not Verdict.PASS:
                cause = f"{result.name}: expected {result.expected}; found {result.found}"
                raise Stopped(Stop.BAD_INITIAL_STATE, cause)

    @asynccontextmanager
    async def _open_episode(
        self, protocol: TaskProtocol, sandbox: Sandbox, observer: Observer
    ) -> AsyncGenerator[Episode]:
        """The agent's tools and user. Whatever ends the block early, the state is observed before the sandbox goes."""
        async with AsyncExitStack() as stack:
            with self._trace.phase("seed", "tools"):
                await protocol.prepare(sandbox)
                await self._spec.prepare(sandbox, await self._supplies.archive(self._agent.code))
                toolbox = await equip(self._content, sandbox, self._supplies, stack, self._versions)
                await sandbox.begin()
            user_model = self._plan.settings.user_model
            self._episode = Episode(
                request=self._ticket,
                agent=self._agent,
                resources=self._supplies,
                content=self._content,
                seed=self._plan.seed(self._ticket.id),
                sandbox=sandbox,
                toolbox=toolbox,
                trace=self._trace,
                user_model=user_model and self._supplies.client(user_model),
                on_call=self._kit.on_call,
                after_call=partial(self._after_call, observer),
            )
            try:
                yield self._episode
            except (Exception, asyncio.CancelledError) as error:
                await self._observe_after(error, sandbox, observer)
                raise

    async def _run_agent(self, episode: Episode, protocol: TaskProtocol, step: Step) -> None:
        """A stop that leaves the verdict to the checks ends the agent, and not the attempt."""
        if self._agent.requirements.script == "reference":
            await protocol.give_solution(step)
        episode.instruction = step.instruction
        episode.clock.allow(step.seconds)
        try:
            async with episode.sandbox.link.within_limits():
                await self._run_on_clock(episode)
        except Stopped as stopped:
            if stopped.stop.rule.verdict:
                raise
            self._note(stopped)
            await self._spec.stop(episode.sandbox)

    async def _run_on_clock(self, episode: Episode) -> None:
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": self._spec.kind,
            "gen_ai.agent.name": self._agent.name,
            "gen_ai.conversation.id": self._trace.id,
        }
        with self._trace.phase("agent", f"invoke_agent {self._agent.name}", attributes) as span:
            try:
                async with episode.clock.running():
                    await self._spec.run(episode)
            finally:
                usage = episode.usage()
                tokens = {
                    "gen_ai.usage.input_tokens": usage.input_tokens,
                    "gen_ai.usage.output_tokens": usage.output_tokens,
                }
                note(span, tokens)

    async def _after_call(self, observer: Observer) -> None:
        """Follows the rules as the agent goes, since a sandbox or a worker that dies can no longer be asked."""
        if self._follow_seconds > FOLLOW_SECONDS:
            return
        start = time.monotonic()
        await observer.after_call()
        if self._kit.on_violations and self._grader and self._grader.has_rules:
            before = self._observed.before | self._observed.rules_at_start
            results = await self._grader.violations_so_far(self._evidence().model_copy(update={"before": before}))
            violations = tuple(
                CheckVerdict(name=r.name, section=r.section, kind=r.kind, grounds=r.grounds, verdict=r.verdict)
                for r in results
            )
            if violations != self._told:
                self._told = violations
                self._kit.on_violations(self._ticket, violations)
        self._follow_seconds += time.monotonic() - start

    async def _observe_after(self, error: BaseException, sandbox: Sandbox, observer: Observer) -> None:
        is_cancelled = isinstance(error, asyncio.CancelledError)
        # The loss of the sandbox, too, arrives here as a cancellation.
        self._note(sandbox.link.loss or error)
        grace_seconds = CANCEL_GRACE_SECONDS if is_cancelled and not sandbox.link.loss else None
        with self._trace.phase("observe"), suppress(TimeoutError):
            await _with_grace(asyncio.wait_for(observer.after_stop(self._stopped.stop), grace_seconds))

    def _note(self, error: BaseException) -> None:
        """Takes an error as the attempt's stop, unless an earlier one has fixed the verdict."""
        if self._stopped.stop.rule.verdict:
            return
        if isinstance(error, Stopped):
            stopped = error
        elif isinstance(error, TrialyardError):
            stopped = Stopped(Stop.CANCELLED, f"the run was stopped: {error}")
        elif isinstance(error, Exception):
            _log.error("unexpected error in %s", self._ticket.id, exc_info=error)
            stopped = blame.unexpected(error)
        else:
            stopped = Stopped(Stop.CANCELLED, "the run was stopped")
        if self._episode:
            self._stopped = blame.by_what_it_did(stopped, self._agent, self._episode.transcript)
        else:
            self._stopped = blame.before_the_agent(stopped)

    def _evidence(self) -> Evidence:
        observed, episode = self._observed, self._episode
        evidence = Evidence(
            stop=self._stopped.stop,
            cause=self._stopped.cause,
            before=observed.before,
            after=observed.after,
            changes=observed.capture.changes,
        )
        if not episode:
            return evidence
        return evidence.model_copy(
            update={
                "transcript": tuple(episode.transcript),
                "answer": episode.answer,
                "usage": episode.usage(),
                "tools": tuple(episode.toolbox.tools),
                "calls_seen": episode.calls_seen,
                "calls_seen_until": 0 if episode.calls_seen else episode.calls_seen_until,
            }
        )

    async def _grade(self, start_seconds: float | None = None) -> Grade:
        """`start_seconds` bounds the wait for a second sandbox, where the proof of a violation needs one."""
        grader, stopped = self._grader, self._stopped
        if not grader:
            return Grade(verdict=Verdict.UNDETERMINED, blame=stopped.stop.rule.blame, reason=stopped.cause)
        try:
            if probes := await grader.probes_for_proof(self._evidence()):
                self._observed.before |= await self._at_start(grader, probes, start_seconds)
            with self._trace.phase("grade"):
                return await grader.grade(self._evidence())
        except TrialyardError:
            raise
        except Exception as error:
            _log.exception("could not grade %s", self._ticket.id)
            return Grade(verdict=Verdict.UNDETERMINED, blame=Blame.GRADER, reason=blame.unexpected(error).cause)

    async def _at_start(self, grader: Grader, probes: Sequence[Probe], seconds: float | None) -> dict[str, Observation]:
        """What the probes see before any agent. A command may change the state, so it gets a sandbox of its own."""
        known = self._observed.rules_at_start
        seen = {probe.digest(): known[probe.digest()] for probe in probes if probe.digest() in known}
        if unseen := [probe for probe in probes if probe.digest() not in known]:
            with suppress(Stopped, TrialyardError, OSError):
                async with asyncio.timeout(seconds), self._open_sandbox(grader, []) as (sandbox, observer):
                    await sandbox.begin()
                    seen |= await observer.observe(unseen)
        return seen

    async def _save_cancelled(self) -> None:
        with suppress(TrialyardError):  # the run is stopping, and has its own reason
            await self._save(await self._grade(CANCEL_GRACE_SECONDS))

    async def _save(self, grade: Grade) -> Record:
        record, run = self._record(), self._supplies.run
        findings = GradedAttempt(record, self._evidence(), grade, self._trace, self._observed.capture.archive)
        try:
            return await save_attempt(self._supplies, findings)
        except TrialyardError:
            raise
        except Exception as error:  # the verdict and the violations stand, though nothing of the agent's text is kept
            _log.exception("could not store the evidence of %s", self._ticket.id)
            cause = run.mask(f"its evidence could not be stored: {blame.unexpected(error).cause}")[:MAX_REASON_CHARS]
            bare = record.graded(grade.model_copy(update={"reason": ""}), run.mask).model_copy(update={"cause": cause})
            await self._supplies.stored(lambda: run.add_record(bare))
            return bare

    def _record(self) -> Record:
        place = self._places[-1] if self._places else Place()
        service, servers = self._agent.requirements.service, self._content.task.environment.mcp
        shared = {
            "worker": self._kit.worker,
            "endpoint": self._ticket.replica,
            "services": (*(service.addresses[:1] if service else ()), *(s.name for s in servers if s.url)),
            "versions": tuple(self._versions),
            "sent": self._supplies.sent(self._agent),
        }
        return Record.of(self._ticket, self._stopped.stop, self._started).model_copy(
            update={
                "seconds": round(time.time() - self._started, 4),
                "place": place.model_copy(update=shared),
                "seed": self._plan.seed(self._ticket.id),
                "flags": tuple(sorted(self._episode.flags)) if self._episode else (),
            }
        )


async def _with_grace(work: Coroutine[Any, Any, T]) -> T:
    """Awaits work that a cancellation must not cut short: it then has a little longer, and the cancellation goes on."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task], timeout=CANCEL_GRACE_SECONDS)
        task.cancel()
        raise
