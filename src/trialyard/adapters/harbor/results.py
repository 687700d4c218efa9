"""Reads Harbor's job folders: a result.json for each trial, its ATIF trajectory, and the job's plan and totals."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from trialyard.adapters.agents import ForeignAgent, Settings, flat_settings
from trialyard.adapters.atif import read_chain
from trialyard.adapters.files import AS_CSV, count_of, read_object, read_optional, rows_of, score_of, stated_score
from trialyard.adapters.harbor.errors import harbor_ending
from trialyard.adapters.pending import pending_trials
from trialyard.adapters.trial import Entry, ForeignTrial, Note, Pending, Scoring, StatedScore
from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.core.evidence import Evidence, Usage
from trialyard.core.json import Json, listed, mapping, moment, number, text
from trialyard.core.text import join_some
from trialyard.traces.conversation import Conversation

_NOT_SETTINGS = ("n_concurrent", "concurrency_group", "include_logs", "exclude_logs", "model_api_key_name")
_INFO = ("version", "provider")
"""The settings that a trial's result has, and its plan does not."""


def read_harbor_jobs(files: Iterable[Path], scoring: Scoring) -> Iterator[Entry]:
    """The entries of jobs. Each file is a trial's result.json, or lies in a job's folder and stands for the job."""
    by_folder = {file.resolve().parent: file for file in files}
    jobs = [_Job(file, scoring.score) for folder, file in by_folder.items() if folder.parent not in by_folder]
    versioned: defaultdict[Settings, set[ForeignAgent]] = defaultdict(set)
    for agent in {trial.agent for job in jobs for trial in job.trials}:
        if "version" in dict(agent.settings):
            versioned[_configured(agent)].add(agent)

    def with_version(trial: ForeignTrial) -> ForeignTrial:
        """An agent that failed to install has no version, and is still the agent that was configured."""
        alike = [agent for agent in versioned[_configured(trial.agent)] if agent.name == trial.agent.name]
        if len(alike) == 1 and "version" not in dict(trial.agent.settings):
            return trial._replace(agent=alike[0])
        return trial

    for job in jobs:
        job.trials = [with_version(trial) for trial in job.trials]
        yield from map(_with_transcript, job.trials)
        yield from job.pending()
        yield from job.stated_scores()
    yield from _names_in_several_datasets(jobs)


class _Job:
    """A job's trials without their transcripts, and what it says of them. A lone trial is a job with no plan."""

    def __init__(self, file: Path, score: str | None) -> None:
        self._folder = file.parent
        self._score = score
        self.datasets: set[tuple[str, str]] = set()
        """Each task's name with its dataset's."""
        self._totals: Json = {}
        self._lock: Json = {}
        self._config: Json = {}
        result = read_object(file)
        if "task_name" in result:
            self.trials = [self._trial(str(file), result)]
            return
        self._totals = read_optional(self._folder / "result.json")
        self._lock = read_optional(self._folder / "lock.json")
        self._config = read_optional(self._folder / "config.json")
        files = list(_result_files(self._folder))
        results = ((each, read_object(each)) for each in files)
        self.trials = [self._trial(str(each), own) for each, own in results if not self._is_still_to_run(own)]
        folders = {each.parent.name for each in files}
        for result in rows_of(file, self._totals.get("trial_results") or [], "task_name"):
            name = text(result.get("trial_name"))
            if name not in folders:
                self.trials.append(self._trial(f"{file}, trial {name}", result))

    def _is_still_to_run(self, result: Json) -> bool:
        """Whether a result was saved before its trial ended, so that the job's plan makes it pending."""
        has_ended = result.get("finished_at", True) or result.get("verifier_result") or result.get("exception_info")
        return not has_ended and bool(self._totals.get("n_total_trials") or self._lock.get("trials"))

    def _trial(self, where: str, result: Json) -> ForeignTrial:
        if "task_name" not in result:
            raise InputError(f"{where}: is not the result of a Harbor trial: it has no task_name")
        info, config = mapping(result.get("agent_info")), mapping(result.get("config"))
        model = mapping(info.get("model_info"))
        names = [name for name in (text(info.get("name")), text(model.get("name"))) if name]
        version = None if info.get("version") == "unknown" else info.get("version")
        installed = flat_settings(where, {"version": version, "provider": model.get("provider")})
        task, dataset = text(result["task_name"]), text(result.get("source"))
        if dataset:
            self.datasets.add((task, dataset))
        reward = _reward(where, mapping(mapping(result.get("verifier_result")).get("rewards")), self._score)
        return ForeignTrial(
            where=where,
            task=task,
            agent=ForeignAgent("/".join(names), _settings(where, config) | installed),
            evidence=Evidence(calls_seen=False, usage=_usage(result)),
            ending=harbor_ending(result),
            score=reward,
            started=moment(result.get("started_at")),
            folder=_folder_name(mapping(config.get("task"))) or task.rpartition("/")[2],
            identity=text(result.get("id")),
            summary=self._summary("__".join([*names, dataset or "adhoc"])),
            plan=str(self._folder),
            counted_as=_counted_as(result, reward),
        )

    def _summary(self, key: str) -> str:
        return f"{self._folder}, {key}"

    def stated_scores(self) -> Iterator[StatedScore]:
        """The mean reward of each agent on each dataset."""
        for key, stats in mapping(mapping(self._totals.get("stats")).get("evals")).items():
            metrics = [mapping(metric) for metric in listed(mapping(stats).get("metrics"))]
            means = (stated_score(metric.get(name)) for name in (self._score or "reward", "mean") for metric in metrics)
            mean = next((mean for mean in means if mean is not None), None)
            if mean is not None:
                yield StatedScore(self._summary(key), "mean reward", mean)

    def pending(self) -> Iterator[Pending | Note]:
        """The trials that were planned and have no result."""
        locked = [mapping(trial) for trial in listed(self._lock.get("trials"))]
        total = count_of(self._totals.get("n_total_trials")) or len(locked)
        if total and total < len(self.trials):
            yield Note(f"{self._folder} plans {total:,} trials and holds {len(self.trials):,}. All are imported.")
        if total <= len(self.trials):
            return
        by_lock = list(self._pending_by_lock(locked))
        if sum(each.trials for each in by_lock) == total - len(self.trials):
            yield from by_lock
        else:
            yield from self._pending_by_count(total)

    def _planned_agents(self, configs: Iterable[Json]) -> Iterator[ForeignAgent]:
        """The agent of each of these trial configurations, as its finished trials name it where it has any."""
        seen = {_configured(trial.agent): trial.agent for trial in self.trials}
        for config in configs:
            settings, agent = _settings(self._folder, config), mapping(config.get("agent"))
            model = text(agent.get("model_name")).split("/", 1)[-1]
            name = text(agent.get("name") or agent.get("import_path")) or "oracle"
            yield seen.get(settings) or ForeignAgent(f"{name}/{model}".rstrip("/"), settings)

    def _pending_by_lock(self, locked: list[Json]) -> Iterator[Pending]:
        names = {trial.folder: trial.task for trial in self.trials} | {trial.task: trial.task for trial in self.trials}
        tasks = (text(mapping(trial.get("task")).get("name")) for trial in locked)
        planned = Counter(zip((names.get(task, task) for task in tasks), self._planned_agents(locked), strict=True))
        planned -= Counter((trial.task, trial.agent) for trial in self.trials)
        return (Pending(str(self._folder), task, agent, count) for (task, agent), count in planned.items())

    def _pending_by_count(self, total: int) -> Iterator[Pending]:
        """Harbor plans as many trials for each agent, so the missing ones go to those that have had fewer."""
        done: defaultdict[ForeignAgent, Counter[str]] = defaultdict(Counter)
        for trial in self.trials:
            done[trial.agent][trial.task] += 1
        configured = listed(self._config.get("agents"))
        for agent in self._planned_agents(self._config | {"agent": agent} for agent in configured):
            if len(done) < len(configured):
                done.setdefault(agent, Counter())
        tasks = dict.fromkeys(trial.task for trial in self.trials)
        repeats = count_of(self._config.get("n_attempts")) or 1
        busiest_first = sorted(done, key=lambda agent: -done[agent].total())
        for place, agent in enumerate(busiest_first):
            counts = done[agent]
            share = max(total // (len(done) - place), counts.total())
            total -= share
            yield from pending_trials(str(self._folder), agent, counts, tasks=tasks, repeats=repeats, total=share)


def _names_in_several_datasets(jobs: list[_Job]) -> Iterator[Note]:
    """A task has one name wherever it ran, so two datasets' tasks of one name are taken for one."""
    datasets: defaultdict[str, set[str]] = defaultdict(set)
    for job in jobs:
        for task, dataset in job.datasets:
            datasets[task].add(dataset)
    repeated = sorted(task for task, names in datasets.items() if len(names) > 1)
    if repeated:
        yield Note(
            f"Several datasets have a task named {join_some(repeated)}, and its trials are taken as repeats. "
            "If those are different tasks, import each dataset as a run of its own."
        )


def _result_files(job: Path) -> Iterator[Path]:
    """The trials' results, even where they were sorted into further folders. A trial's own files are not searched."""
    for folder in sorted(path for path in job.iterdir() if path.is_dir()):
        if (folder / "result.json").is_file():
            yield folder / "result.json"
        elif not folder.is_symlink() and not any((folder / name).exists() for name in ("config.json", "agent")):
            yield from _result_files(folder)


def _settings(where: object, config: Json) -> Settings:
    """Those of a trial's configuration that bear on the agent, less defaults, which only some files spell out."""
    found: Json = {key: value for key, value in mapping(config.get("agent")).items() if value}
    found = {key: value for key, value in found.items() if key not in _NOT_SETTINGS}
    multiplier = config.get("agent_timeout_multiplier") or config.get("timeout_multiplier")
    found["timeout_multiplier"] = None if multiplier == 1 else multiplier
    found["user_model"] = mapping(config.get("user_agent")).get("model_name")
    found |= {key: config.get(key) for key in ("extra_instructions", "extra_instruction_paths")}
    found |= {key: value for key, value in mapping(config.get("environment")).items() if key.startswith("override_")}
    return flat_settings(where, found)


def _configured(agent: ForeignAgent) -> Settings:
    return frozenset((name, value) for name, value in agent.settings if name not in _INFO)


def _counted_as(result: Json, reward: float | None) -> float | None:
    """Harbor's mean leaves out a trial without a valid reward. Versions that do not record validity count it as 0."""
    if "reward_valid" in result:
        return reward if result["reward_valid"] else None
    return reward or 0


def _folder_name(task: Json) -> str:
    return PureWindowsPath(text(task.get("path"))).name  # which takes either kind of slash


def _usage(result: Json) -> Usage:
    steps = [mapping(step) for step in listed(result.get("step_results"))]

    def spent(key: str) -> float | None:
        own, *of_steps = (number(mapping(part.get("agent_result")).get(key)) for part in (result, *steps))
        return own if own is not None or not any(of_steps) else sum(filter(None, of_steps))

    ran = [mapping(part.get("agent_execution")) for part in (result, *steps)]
    times = [(moment(each.get("started_at")), moment(each.get("finished_at"))) for each in ran]
    return Usage(
        seconds=sum(end - start for start, end in times if start and end) or None,
        input_tokens=count_of(spent("n_input_tokens")),
        output_tokens=count_of(spent("n_output_tokens")),
        cost=spent("cost_usd"),
    )


def _with_transcript(trial: ForeignTrial) -> ForeignTrial:
    """The trial with its steps' trajectories. One that cannot be read hides its calls, and leaves the reward."""
    folder = Path(trial.where).parent
    files = [*folder.glob("agent/trajectory.json"), *folder.glob("steps/*/agent/trajectory.json")]
    try:
        steps = sorted((read_chain(file).conversation for file in files), key=lambda step: step.started or 0)
    except InputError as error:
        cause = str(error).removesuffix(f". {AS_CSV}")
        return trial._replace(difference=f"its transcript was not read: {cause}")
    if not steps:
        return trial
    evidence = Evidence(
        transcript=tuple(event for step in steps for event in step.evidence.transcript),
        calls_seen=all(step.evidence.calls_seen for step in steps),
        answer=steps[-1].evidence.answer,
        usage=Usage(tool_calls=sum(len(step.evidence.calls) for step in steps)),
    )
    whole = Conversation(
        evidence=evidence,
        gaps=tuple(gap for step in steps for gap in step.gaps),
        difference=next((step.difference for step in steps if step.difference), ""),
    )
    return trial.with_conversation(whole)


def _reward(where: str, rewards: Json, name: str | None) -> float | None:
    if not rewards:
        return None
    name = name or (next(iter(rewards)) if len(rewards) == 1 else "reward")
    if name not in rewards:
        raise InputError(f"{where}: has no reward '{name}', so name one with --score; {nearest(name, rewards)}")
    return score_of(where, rewards[name])
