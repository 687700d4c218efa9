"""Takes an agent through a Harbor task: for each step, get ready, let it work, and run the verifier."""

import asyncio
import json
import math
import re
import time
from collections.abc import Sequence
from statistics import fmean
from typing import cast

from trialyard.core.evidence import Change
from trialyard.core.harbor import Artifact, Harbor, Healthcheck, Stage
from trialyard.core.plan import TaskContent
from trialyard.core.probes import FileProbe, Observation, QueryResult, RewardProbe
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.guest.wire import GuestError
from trialyard.runner.observer import Observer
from trialyard.runner.protocol import PlainProtocol, Step, TaskProtocol
from trialyard.runner.resources import RunResources
from trialyard.runner.sandbox.rpc import Fields
from trialyard.runner.sandbox.sandbox import Capture, Sandbox

SETUP_SECONDS = 600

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
    pass


def task_protocol(content: TaskContent, supplies: RunResources, sandbox: Sandbox) -> TaskProtocol:
    """The protocol that this task follows."""
    if content.task.harbor:
        return HarborProtocol(content.task.harbor, content, supplies, sandbox)
    return PlainProtocol(content.task)


class HarborProtocol:
    """One attempt's way through a Harbor task's steps. See `TaskProtocol`."""

    def __init__(self, harbor: Harbor, content: TaskContent, supplies: RunResources, sandbox: Sandbox) -> None:
        self._harbor = harbor
        self._hidden = content.checks
        self._supplies = supplies
        self._sandbox = sandbox
        self._rewards: dict[str, float] = {}
        self._output = self._gap = self._folder = ""
        self._artifacts: dict[str, Change] = {}

    async def prepare(self) -> None:
        """Lays the sandbox out as Harbor does, and gets the first step ready."""
        await self._sandbox.extend("harbor")
        try:
            self._folder = (await self._sandbox.link.call("harbor_enter", workdir=self._harbor.workdir))["folder"]
        except GuestError as refusal:
            raise Stopped(Stop.BAD_INITIAL_STATE, str(refusal)) from None
        if problem := await self._unhealthy(self._harbor.healthcheck) or await self._ready(self._harbor.stages[0]):
            raise Stopped(Stop.BAD_INITIAL_STATE, problem)

    def steps(self) -> Sequence[Step]:
        """A step for each stage."""
        return [Step(number, stage.instruction, stage.seconds) for number, stage in enumerate(self._harbor.stages)]

    async def give_solution(self, step: Step) -> None:
        """Lays out /solution."""
        await self._lay(self._harbor.stages[step.number], "solution", "/solution")

    async def observe(self, step: Step, observer: Observer) -> bool:
        """Takes the changed files, the verifier's reward and the artifacts, and gets the next step ready."""
        await observer.capture()
        goes_on = await self._advance(self._harbor.stages[step.number])
        observed = observer.observed
        changes, archive = observed.capture
        if changes is not None:
            observed.capture = Capture((*changes, *self._artifacts.values()), archive)
        observed.after = self._observations()
        return goes_on

    async def _advance(self, stage: Stage) -> bool:
        """Verifies a step, and gets the next ready. False where the task ends here."""
        stages = self._harbor.stages
        try:
            rewards = await self._verify(stage)
            wanted = [artifact.model_dump() for artifact in (Artifact(source="/logs/artifacts"), *stage.artifacts)]
            listed = await self._sandbox.link.call("harbor_artifacts", wanted=wanted)
            self._artifacts |= {file["path"]: Change(**file) for file in listed["files"]}
            if stage is stages[-1] or any(
                rewards.get(name, -math.inf) < least for name, least in stage.min_reward.items()
            ):
                return False
            await self._sandbox.link.call("harbor_clear")
            problem = await self._ready(stages[stages.index(stage) + 1])
        except (_NoReward, GuestError) as error:
            self._gap = str(error)
            return False
        if problem and self._rewards[stage.name] >= 1:  # after a failed step, it is what the agent left that is amiss
            self._gap = problem
        return not problem

    def _observations(self) -> dict[str, Observation]:
        """A step that was not reached counts as 0."""
        steps = [(stage.name, self._rewards.get(stage.name, 0)) for stage in self._harbor.stages]
        total = steps[-1][1] if self._harbor.strategy == "final" else fmean(reward for _, reward in steps)
        table = QueryResult(columns=("step", "reward"), rows=(*(steps if len(steps) > 1 else ()), ("", total)))
        lost = self._harbor.strategy == "mean" and any(reward < 1 for reward in self._rewards.values())
        if self._gap and not lost:
            return {RewardProbe().digest(): Observation(problem="unobserved", detail=self._gap, text=self._output)}
        return {RewardProbe().digest(): Observation(text=self._output, table=table)}

    async def _lay(self, stage: Stage | None, name: str, into: str) -> bool:
        archive = await self._supplies.part(self._hidden, f"{stage.folder if stage else ''}/{name}".lstrip("/"))
        if archive:
            await self._sandbox.upload(archive, into)
        return bool(archive)

    async def _run(self, command: str, seconds: float, env: dict[str, str] | None = None) -> Fields:
        return await self._sandbox.link.call("harbor_run", command=command, env=env or {}, seconds=seconds)

    async def _ready(self, stage: Stage) -> str:
        """What went wrong, if anything."""
        folder = await self._supplies.folder(self._hidden)
        if stage.folder and await self._lay(stage, "workdir", self._folder) and folder:
            has_setup = (folder / stage.folder / "workdir/setup.sh").is_file()
            if has_setup and (ran := await self._run("bash ./setup.sh", SETUP_SECONDS))["exit_code"]:
                return f"setup.sh of step '{stage.name}' failed: {ran['text'][-500:]}"
        return await self._unhealthy(stage.healthcheck)

    async def _unhealthy(self, check: Healthcheck | None) -> str:
        start, failures = time.monotonic(), 0
        while check and (ran := await self._run(check.command, check.timeout_sec))["exit_code"] != 0:
            starting = time.monotonic() - start < check.start_period_sec
            if (failures := failures + (not starting)) >= check.retries:
                return f"the health check `{check.command}` failed: {ran['text'][-500:]}"
            await asyncio.sleep(check.start_interval_sec if starting else check.interval_sec)
        return ""

    async def _verify(self, stage: Stage) -> dict[str, float]:
        await self._sandbox.link.call("harbor_clear")
        await self._lay(None, "tests", "/tests")
        if stage.folder:
            await self._lay(stage, "tests", "/tests")
        script = await self._read("/tests/test.sh") or ""
        ran = await self._run("chmod +x /tests/test.sh; /tests/test.sh", stage.verifier_seconds, stage.verifier_env)
        ending = f"\n[the verifier did not end in {stage.verifier_seconds:g} s]" if ran["timed_out"] else ""
        if min(self._rewards.values(), default=1) >= 1:  # the first step that failed says most
            self._output = ran["text"] + ending
        rewards = _rewards(
            await self._read("/logs/verifier/reward.json"), await self._read("/logs/verifier/reward.txt")
        )
        reward = rewards.get("reward", min(rewards.values(), default=0))
        offline = _OFFLINE.search(ran["text"])
        if reward < 1 and offline and _DOWNLOADS.search(script):
            raise _NoReward(
                f"the verifier downloads its tools, and had no network ('{offline[0]}'); put them in the image"
            )
        if ran["timed_out"]:  # as with any hidden command, or hanging it would help a wrong solution
            rewards, reward = {"reward": 0.0}, 0.0
        if not rewards:
            raise _NoReward("the verifier wrote no readable reward in /logs/verifier")
        self._rewards[stage.name] = reward
        return rewards

    async def _read(self, path: str) -> str | None:
        return (await self._sandbox.link.call("look", probe=FileProbe(path=path).model_dump())).get("text")


def _rewards(as_json: str | None, as_text: str | None) -> dict[str, float]:
    """Empty where they are missing or are not finite numbers, which Harbor too takes for an error and not a zero."""
    try:
        given = {"reward": as_text} if as_json is None else json.loads(as_json)
        rewards = {name: float(value) for name, value in cast(dict[str, str], given).items()}
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return {}
    return rewards if all(map(math.isfinite, rewards.values())) else {}
