"""Takes an agent through a Harbor task: for each step, get ready, let it work, and run the verifier."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from statistics import fmean
from typing import cast

from trialyard.adapters.harbor.container import SHOWN_CHARS, MainContainer
from trialyard.adapters.harbor.skills import skills_notice
from trialyard.adapters.harbor.spec import HarborSpec, SeparateVerifier, Stage
from trialyard.core.evidence import Change
from trialyard.core.host_variables import fill_env
from trialyard.core.plan import TaskContent
from trialyard.core.probes import Observation, QueryResult, RewardProbe
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.guest.wire import GuestError
from trialyard.runner.observer import Observer
from trialyard.runner.protocol import Step, TaskProtocol
from trialyard.runner.resources import RunResources
from trialyard.runner.sandbox.replies import Capture, WantedFiles
from trialyard.runner.sandbox.sandbox import Sandbox
from trialyard.runner.sandbox.spec import SandboxSpec

SETUP_SECONDS = 600

_RUNNABLE = 0o555
_DOWNLOADS = re.compile(
    r"^[^#\n]*\b(apt(-get)?|apk|yum|dnf|pip3?|uv|uvx|npm|npx|conda|cargo"
    r"|go (get|mod)|git clone|wget|curl [^\n]*https:)",
    re.M,
)
_OFFLINE = re.compile(
    r"could not resolve|temporary failure (resolving|in name resolution)|network is unreachable|dns error"
    r"|name or service not known|unable to resolve host|EAI_AGAIN|ENOTFOUND|failed to fetch http|no such host",
    re.I,
)


class _NoReward(Exception):
    """The verifier could not do its work, which says nothing of the agent's."""


class HarborProtocol(TaskProtocol):
    """One attempt's way through a Harbor task's steps, each of which ends with its verifier."""

    _sandbox: Sandbox
    _main: MainContainer

    def __init__(self, content: TaskContent, resources: RunResources) -> None:
        super().__init__(content, resources)
        self._spec = cast(HarborSpec, content.task.source_spec)
        self._skills_notice = ""
        self._image_has_tests = False
        self._rewards: dict[str, float] = {}
        self._artifacts: dict[str, Change] = {}
        self._verifier_output = ""
        self._why_unobserved = ""

    def adjust(self, spec: SandboxSpec) -> SandboxSpec:
        """The task's image may lack Python, so the sandbox brings its own."""
        return replace(spec, inject_python=True)

    async def prepare(self, sandbox: Sandbox) -> None:
        """Lays the sandbox out as Harbor does, and gets the first step ready."""
        self._sandbox = sandbox
        self._main = MainContainer(sandbox, self._spec.startup, self.content, self.resources)
        try:
            self._image_has_tests = await sandbox.exists("/tests")
            await self._main.start(self._spec.workdir)
            problem = await self._main.await_health(self._spec.healthcheck) or await self._set_up(self._spec.stages[0])
            if self._spec.skills_dir and not problem:
                self._skills_notice = await skills_notice(sandbox, self._spec.skills_dir)
        except GuestError as error:
            problem = str(error)
        if problem:
            raise Stopped(Stop.BAD_INITIAL_STATE, problem)

    def steps(self) -> Sequence[Step]:
        """A step for each stage."""
        return [
            Step(number, stage.instruction + self._skills_notice, stage.seconds)
            for number, stage in enumerate(self._spec.stages)
        ]

    async def give_solution(self, step: Step) -> None:
        """Lays out /solution."""
        stage = self._spec.stages[step.number]
        await self._main.upload(f"{stage.folder}/solution", "/solution")
        await self._sandbox.allow({"/solution/solve.sh": _RUNNABLE})
        await self._main.become(stage.agent_user, fill_env(self._spec.solution_host_env, self._passed))

    async def observe(self, step: Step, observer: Observer) -> bool:
        """Takes the changed files, the verifier's reward and the artifacts, and gets the next step ready."""
        await observer.capture()
        try:
            goes_on = await self._advance(step.number)
        except (_NoReward, GuestError) as error:
            self._why_unobserved = str(error)
            goes_on = False
        observed = observer.observed
        changes, archive = observed.capture
        if changes is not None:
            observed.capture = Capture((*changes, *self._artifacts.values()), archive)
        observed.after = {RewardProbe().digest(): self._reward_observation()}
        return goes_on

    async def _advance(self, number: int) -> bool:
        """Verifies a step, and gets the next ready. False where the task ends here."""
        stage, *later = self._spec.stages[number:]
        rewards = await self._verify(stage)
        await self._collect_artifacts(stage)
        falls_short = any(rewards.get(name, -math.inf) < least for name, least in stage.min_reward.items())
        if falls_short or not later:
            return False
        await self._clear()
        problem = await self._set_up(later[0])
        if problem and self._rewards[stage.name] >= 1:  # after a failed step, it is what the agent left that is amiss
            self._why_unobserved = problem
        return not problem

    async def _collect_artifacts(self, stage: Stage) -> None:
        found = await self._sandbox.collect_files(_artifacts_of(stage))
        self._artifacts |= {file.path: file for file in found}

    async def _clear(self) -> None:
        """Removes what the agent may have planted for the verifier, or must not find of an earlier step's."""
        planted = ["/solution"]
        if not self._image_has_tests:
            planted.append("/tests")
        await self._main.empty_logs(and_remove=planted)
        await self._sandbox.resume()

    @property
    def _passed(self) -> tuple[str, ...]:
        return self.resources.run.plan.settings.pass_env

    @property
    def _has_failed_a_step(self) -> bool:
        return any(reward < 1 for reward in self._rewards.values())

    def _reward_observation(self) -> Observation:
        """A row for each of several steps, and a last for the whole task. A step that was not reached counts as 0."""
        is_mean = self._spec.strategy == "mean"
        cannot_pass = is_mean and self._has_failed_a_step
        if self._why_unobserved and not cannot_pass:
            return Observation(problem="unobserved", detail=self._why_unobserved, text=self._verifier_output)
        names = [stage.name for stage in self._spec.stages]
        rewards = [self._rewards.get(name, 0) for name in names]
        total = fmean(rewards) if is_mean else rewards[-1]
        steps = list(zip(names, rewards, strict=True)) if len(names) > 1 else []
        table = QueryResult(columns=("step", "reward"), rows=(*steps, ("", total)))
        return Observation(text=self._verifier_output, table=table)

    async def _set_up(self, stage: Stage) -> str:
        """Gets a step ready, and says what went wrong, if anything."""
        await self._main.become(stage.agent_user)
        hidden = await self.resources.folder(self.content.checks)
        if stage.folder and hidden:
            await self._main.upload(f"{stage.folder}/workdir", self._main.workdir)
            if (hidden / stage.folder / "workdir/setup.sh").is_file():
                setup = await self._sandbox.run("bash ./setup.sh", SETUP_SECONDS)
                if setup.exit_code:
                    return f"setup.sh of step '{stage.name}' failed: {setup.text[-SHOWN_CHARS:]}"
        return await self._main.await_health(stage.healthcheck)

    async def _verify(self, stage: Stage) -> dict[str, float]:
        """Runs a step's verifier where the task wants it, and returns its rewards by name. Raises _NoReward."""
        if not stage.separate:
            await self._clear()
            await self._upload_tests(stage, self._main)
            return await self._run_verifier(stage, self._main)
        async with AsyncExitStack() as stack:
            try:
                container = await self._start_separate(stage, stage.separate, stack)
            except Stopped as stopped:
                if self._sandbox.loss or self._sandbox.breach:
                    raise
                cause = f"the verifier's own sandbox: {stopped.cause}"
                if stopped.stop.rule.retry:
                    raise Stopped(Stop.SANDBOX_NOT_STARTED, cause) from None
                raise _NoReward(cause) from None
            return await self._run_verifier(stage, container)

    async def _start_separate(self, stage: Stage, separate: SeparateVerifier, stack: AsyncExitStack) -> MainContainer:
        """A fresh sandbox that has the tests and, of all that the agent did, only the artifacts."""
        sandbox = await stack.enter_async_context(self._sandbox.open_beside(separate.environment))
        await sandbox.seed(None, None)
        container = MainContainer(sandbox, separate.startup, self.content, self.resources)
        await container.start(separate.workdir)
        await self._sandbox.copy_to(sandbox, _artifacts_of(stage))
        await container.empty_logs()
        if not separate.has_tests:
            await self._upload_tests(stage, container)
        return container

    async def _upload_tests(self, stage: Stage, container: MainContainer) -> None:
        await container.upload("tests", "/tests")
        if stage.folder:
            await container.upload(f"{stage.folder}/tests", "/tests")

    async def _run_verifier(self, stage: Stage, container: MainContainer) -> dict[str, float]:
        sandbox = container.sandbox
        await container.become(stage.verifier_user)
        await sandbox.allow({"/tests/test.sh": _RUNNABLE})
        script = await sandbox.read_text("/tests/test.sh") or ""
        env = stage.verifier_env | fill_env(stage.verifier_host_env, self._passed)
        result = await sandbox.run("/tests/test.sh", stage.verifier_seconds, env)
        if not self._has_failed_a_step:  # the first step that failed says most
            self._verifier_output = result.text
            if result.timed_out:
                self._verifier_output += f"\n[the verifier did not end in {stage.verifier_seconds:g} s]"
        rewards = _parse_rewards(
            await sandbox.read_text("/logs/verifier/reward.json"),
            await sandbox.read_text("/logs/verifier/reward.txt"),
        )
        offline = _OFFLINE.search(result.text)
        if _deciding(rewards) < 1 and offline and _DOWNLOADS.search(script):
            raise _NoReward(
                f"the verifier downloads its tools, and had no network ('{offline[0]}'); put them in the image"
            )
        if result.timed_out:  # as with any hidden command, or hanging it would help a wrong solution
            rewards = {"reward": 0.0}
        if not rewards:
            raise _NoReward("the verifier wrote no readable reward in /logs/verifier")
        self._rewards[stage.name] = _deciding(rewards)
        return rewards


def _artifacts_of(stage: Stage) -> list[WantedFiles]:
    named = [WantedFiles(each.source, each.destination, each.exclude) for each in stage.artifacts]
    return [WantedFiles("/logs/artifacts"), *named]


def _deciding(rewards: dict[str, float]) -> float:
    """The reward named `reward`, or else the lowest."""
    return rewards.get("reward", min(rewards.values(), default=0))


def _parse_rewards(as_json: str | None, as_text: str | None) -> dict[str, float]:
    """Empty where they are missing or are not finite numbers, which Harbor too takes for an error and not a zero."""
    try:
        given = {"reward": as_text} if as_json is None else json.loads(as_json)
        rewards = {name: float(value) for name, value in cast(dict[str, str], given).items()}
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return {}
    return rewards if all(map(math.isfinite, rewards.values())) else {}
