"""The life of one attempt."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import TYPE_CHECKING

from ..contracts.agent import CommandAgent, HttpAgent, ScriptedAgent
from ..contracts.evidence import Evidence
from ..contracts.grade import Grade
from ..contracts.harbor import Harbor
from ..contracts.plan import Ticket
from ..contracts.policy import Blame, Stop, Stopped, Verdict
from ..contracts.probes import Observation
from ..contracts.record import Place, Record
from ..graders.grading import Grader
from .agents.kinds import play
from .episode import Episode
from .equipping import equip
from .filing import Findings, file_attempt
from .outside import entered
from .sandbox import Capture, Sandbox, started
from .spans import Trace
from .stages import Stages

if TYPE_CHECKING:
    from .kit import Kit


class Attempt:
    """What is known of it grows as it goes, so that a stop at any point leaves its evidence."""

    def __init__(self, kit: "Kit", ticket: Ticket, trace: Trace) -> None:
        self._kit = kit
        self._supplies = kit.supplies
        self._plan = kit.supplies.run.plan
        self._ticket = ticket
        self._trace = trace
        self._content = kit.supplies.content(ticket.id.task)
        self._agent = self._plan.agent[ticket.id.agent]
        self._started = time.time()
        self._versions: list[str] = []
        self._places: list[Place] = []
        self._episode: Episode | None = None
        self._stopped = Stopped(Stop.FINISHED, "")
        self._before: dict[str, Observation] = {}
        self._after: dict[str, Observation] = {}
        self._capture = Capture()

    async def run(self) -> Record:
        """Start, seed, check, work, observe, destroy, grade, record."""
        supplies, content, trace, grader = self._supplies, self._content, self._trace, None
        try:
            grader = await supplies.grader(self._ticket.id.task)
            snapshot, services, checks = [
                await supplies.archive(d) for d in (content.snapshot, content.services, content.checks)
            ]
            async with AsyncExitStack() as stack:
                with trace.phase("start"):
                    sandbox = await stack.enter_async_context(self._sandbox())
                with trace.phase("seed"):
                    await sandbox.seed(snapshot, services)
                    world = await stack.enter_async_context(entered(content, supplies, trace))
                    self._before = await sandbox.observe(grader.probes_before, checks)
                    self._before |= await world.observe(grader.probes_before)
                    await self._require_initial_state(grader)
                if harbor := content.task.harbor:
                    await self._work_in_stages(harbor, sandbox, stack)
                else:
                    await self._work(await self._begin(sandbox, stack))
                    with trace.phase("observe"):
                        self._capture = await sandbox.capture()
                        self._after = await sandbox.observe(grader.probes_after, checks)
                        self._after |= await world.observe(grader.probes_after)
        except Stopped as stopped:
            self._stopped = stopped if self._episode else _not_the_agents(stopped)
        except asyncio.CancelledError:
            if self._episode:  # what it did so far may hold a violation
                self._stopped = Stopped(Stop.CANCELLED, "the run was stopped")
                await asyncio.wait([asyncio.ensure_future(self._conclude(grader))], timeout=5)
            raise
        return await self._conclude(grader)

    def _sandbox(self) -> AbstractAsyncContextManager[Sandbox]:
        lease_seconds = self._plan.settings.pods.lease_seconds
        task, spec = self._content.task, self._agent.spec
        if isinstance(spec, CommandAgent) and spec.image:
            task = task.model_copy(update={"environment": task.environment.model_copy(update={"image": spec.image})})
        return started(self._kit.hosts, self._ticket, task, self._places, lease_seconds)

    async def _require_initial_state(self, grader: Grader) -> None:
        for result in await grader.initial(Evidence(before=self._before)):
            if result.verdict is not Verdict.PASS:
                raise Stopped(
                    Stop.BAD_INITIAL_STATE, f"{result.name}: expected {result.expected}; found {result.found}"
                )

    async def _begin(self, sandbox: Sandbox, stack: AsyncExitStack) -> Episode:
        with self._trace.phase("seed", "tools"):
            toolbox = await equip(self._content, self._agent, sandbox, self._supplies, stack, self._versions)
            await sandbox.begin()
        user_model = self._plan.settings.user_model
        self._episode = Episode(
            ticket=self._ticket,
            content=self._content,
            seed=self._plan.seed(self._ticket.id),
            sandbox=sandbox,
            toolbox=toolbox,
            trace=self._trace,
            user_model=user_model and self._supplies.client(user_model),
            on_call=self._kit.on_call,
        )
        return self._episode

    async def _work(self, episode: Episode) -> None:
        """A stop that leaves the verdict to the checks ends the agent, and not the attempt."""
        try:
            await play(self._agent, episode, self._supplies)
        except Stopped as stopped:
            if stopped.stop.rule.verdict:
                raise
            self._stopped = stopped
            if isinstance(self._agent.spec, CommandAgent):
                await episode.sandbox.link.call("harness_stop")

    async def _work_in_stages(self, harbor: Harbor, sandbox: Sandbox, stack: AsyncExitStack) -> None:
        """The agent starts each step afresh, in the one sandbox."""
        stages, spec = Stages(harbor, self._content, self._supplies, sandbox), self._agent.spec
        with self._trace.phase("seed", "first step"):
            await stages.enter()
        episode = await self._begin(sandbox, stack)
        for stage in harbor.stages:
            if isinstance(spec, ScriptedAgent) and spec.script == "reference":
                await stages.give_solution(stage)
            episode.instruction = stage.instruction
            episode.clock.allow(stage.seconds)
            await self._work(episode)
            with self._trace.phase("observe"):
                if self._capture.archive:
                    self._capture.archive.close()
                changes, archive = self._capture = await sandbox.capture()
                goes_on = await stages.advance(stage)
                self._capture = Capture(None if changes is None else (*changes, *stages.artifacts.values()), archive)
            if not goes_on:
                break
        self._after = stages.observed()

    async def _conclude(self, grader: Grader | None) -> Record:
        episode, stop = self._episode, self._stopped.stop
        evidence = Evidence(
            stop=stop, cause=self._stopped.cause, before=self._before, after=self._after, changes=self._capture.changes
        )
        if episode:
            said = {"transcript": tuple(episode.transcript), "answer": episode.answer, "usage": episode.usage()}
            seen = {"tools": tuple(episode.toolbox.tools), "calls_seen": episode.calls_seen}
            evidence = evidence.model_copy(update=said | seen)
        with self._trace.phase("grade"):
            ungraded = Grade(verdict=Verdict.UNDETERMINED, blame=stop.rule.blame, reason=evidence.cause)
            grade = await grader.grade(evidence) if grader else ungraded
        place = self._places[-1] if self._places else Place()
        spec, servers = self._agent.spec, self._content.task.environment.mcp
        shared = {
            "worker": self._kit.worker,
            "endpoint": self._ticket.replica,
            "services": (*([spec.url] if isinstance(spec, HttpAgent) else []), *(s.name for s in servers if s.url)),
            "versions": tuple(self._versions),
        }
        record = Record.of(self._ticket, stop, self._started).model_copy(
            update={
                "seconds": round(time.time() - self._started, 4),
                "place": place.model_copy(update=shared),
                "seed": self._plan.seed(self._ticket.id),
                "flags": tuple(sorted(episode.flags)) if episode else (),
            }
        )
        findings = Findings(record, evidence, grade, self._trace, self._capture.archive)
        return await file_attempt(self._supplies, findings)


def _not_the_agents(stopped: Stopped) -> Stopped:
    """Nothing that happens before the agent begins is its fault."""
    if stopped.stop.rule.blame is not Blame.AGENT:
        return stopped
    stop = Stop.SANDBOX_NOT_STARTED if stopped.stop is Stop.SANDBOX_DIED else Stop.BAD_INITIAL_STATE
    return Stopped(stop, f"before the agent began, {stopped.cause}")
