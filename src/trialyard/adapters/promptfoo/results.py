"""Reads promptfoo's JSON and JSON Lines output. A test is a task, and a provider with one prompt is an agent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import JsonValue

from trialyard.adapters.agents import ForeignAgent, fingerprint, flat_settings
from trialyard.adapters.files import count_of, read_document, rows_of, score_of
from trialyard.adapters.pending import pending_trials
from trialyard.adapters.promptfoo.rows import is_unfinished, row_ending, row_usage
from trialyard.adapters.trial import Entry, ForeignTrial, Note, Pending, Scoring, StatedScore
from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.core.evidence import Evidence
from trialyard.core.json import Json, first, listed, mapping, text
from trialyard.core.masking import Mask
from trialyard.traces.promptfoo import read_promptfoo_result

_MAX_TASK_CHARS = 80


def read_promptfoo(files: Iterable[Path], scoring: Scoring) -> Iterator[Entry]:
    """The entries of output files. A row's `success` decides, unless `scoring` names a metric or a least score."""
    for file in files:
        yield from _Output(file, scoring).entries()


class _Output:
    """One evaluation: a table with a column for each provider and prompt."""

    def __init__(self, file: Path, scoring: Scoring) -> None:
        document = read_document(file)
        self._file, self._scoring = file, scoring
        self._config = mapping(mapping(document).get("config"))
        # The command wraps the summary that the library returns, and JSON Lines holds the rows alone.
        self._summary = mapping(mapping(document).get("results")) or mapping(document)
        self._columns = [mapping(column) for column in listed(self._summary.get("prompts"))]
        self._rows = rows_of(file, self._summary.get("results", document), "provider", "success")
        metrics = {name for row in self._rows for name in mapping(row.get("namedScores"))}
        if scoring.score and scoring.score not in metrics:
            raise InputError(f"{file}: has no metric '{scoring.score}'; {nearest(scoring.score, metrics)}")

    def entries(self) -> Iterator[Entry]:
        yield from self._mixed_columns()
        tasks, agents = _task_names(self._rows), self._agents()
        done: dict[ForeignAgent, Counter[str]] = {agent: Counter() for agent in agents.values()}
        for task, row in zip(tasks, self._rows, strict=True):
            if not is_unfinished(row):
                agent = agents[_column(row)]
                done[agent][task] += 1
                yield self._trial(task, agent, row)
        pending = list(self._pending(tasks, agents, done))
        yield from pending
        stats = mapping(self._summary.get("stats"))
        passed, failed, errors = (count_of(stats.get(key)) or 0 for key in ("successes", "failures", "errors"))
        stated = passed + failed + errors
        known = sum(counts.total() for counts in done.values()) + sum(each.trials for each in pending)
        for place, agent in enumerate(done):  # rows that the totals count, and that the file does not hold
            yield from pending_trials(str(self._file), agent, {}, total=(stated - known + place) // len(done))
        if stated and self._scoring == Scoring():
            yield StatedScore(str(self._file), "pass rate", passed / stated)

    def _mixed_columns(self) -> Iterator[Note]:
        """promptfoo files the rows of two providers that have one id and no labels under one column."""
        places = Counter((text(row["testIdx"]), _column(row)) for row in self._rows if "testIdx" in row)
        if max(places.values(), default=1) == 1:
            return
        columns = Counter(text([column.get("provider"), column.get("label")]) for column in self._columns)
        advice = "give each provider its own `label`, and run it again"
        if max(columns.values(), default=1) > 1:
            raise InputError(f"{self._file}: mixes the results of providers that share an id; {advice}")
        yield Note(
            f"{self._file} has a test twice in one column, taken as repeats. If providers share an id, {advice}."
        )

    def _agents(self) -> dict[str, ForeignAgent]:
        """The agent of each column. Two columns are two agents, even where the file does not show how they differ."""
        samples = {_column(row): row for row in self._rows}
        for index, column in enumerate(self._columns):
            unstarted: Json = {"promptIdx": index, "provider": {"id": column.get("provider")}, "prompt": column}
            if all("promptIdx" in row for row in samples.values()):
                samples.setdefault(_column(unstarted), unstarted)
        agents = {column: self._agent(row) for column, row in samples.items()}
        uses = Counter(agents.values())
        for column, agent in agents.items():
            if uses[agent] > 1:
                agents[column] = agent._replace(settings=agent.settings | {("column", column)})
        return agents

    def _agent(self, row: Json) -> ForeignAgent:
        provider, prompt, index = mapping(row["provider"]), mapping(row.get("prompt")), count_of(row.get("promptIdx"))
        name = text(provider.get("label") or provider.get("id")) if provider else text(row["provider"])
        column = self._columns[index] if index is not None and index < len(self._columns) else {}
        settings: Json = {
            "provider": provider.get("id"),
            "config": provider.get("config") or self._provider_config(name, index),
            "prompt": first(prompt, "label", "display"),
            "prompt_config": prompt.get("config"),
        }
        if column.get("raw") not in (None, settings["prompt"]):
            settings["template"] = fingerprint(column["raw"])
        return ForeignAgent(name, flat_settings(self._file, settings))

    def _provider_config(self, name: str, index: int | None) -> JsonValue:
        """Rows do not hold it. It is found by the provider's name, or else by the order of the columns."""
        providers = [
            entry if isinstance(entry, dict) else {"id": entry} for entry in listed(self._config.get("providers"))
        ]
        named = [entry for entry in providers if name == (entry.get("label") or entry.get("id"))]
        if len(named) == 1:
            return named[0].get("config")
        is_regular = providers and len(self._columns) % len(providers) == 0
        if index is None or index >= len(self._columns) or not is_regular or any("prompts" in p for p in providers):
            return None
        return providers[index * len(providers) // len(self._columns)].get("config")

    def _trial(self, task: str, agent: ForeignAgent, row: Json) -> ForeignTrial:
        where = f"{self._file}, test '{task}'"
        if not isinstance(row["success"], bool):
            raise InputError(f"{where}: success is {text(row['success'])[:50]}, not true or false")
        score: JsonValue = row["success"]
        if self._scoring.score:
            score = mapping(row.get("namedScores")).get(self._scoring.score)
        elif self._scoring.pass_at is not None:
            score = row.get("score")
        return ForeignTrial(
            where=where,
            task=task,
            agent=agent,
            evidence=Evidence(usage=row_usage(row)),
            ending=row_ending(row),
            score=score_of(where, score),
            identity=text(row.get("id")),
            summary=str(self._file),
            plan=str(self._file),
            counted_as=float(row["success"]),
        ).with_conversation(read_promptfoo_result(row))

    def _pending(
        self, tasks: list[str], agents: dict[str, ForeignAgent], done: dict[ForeignAgent, Counter[str]]
    ) -> Iterator[Pending]:
        """Each column was to have every test that another has, and every test of the configuration."""
        planned: defaultdict[ForeignAgent, Counter[str]] = defaultdict(Counter)
        restricted: set[str] = set()
        for task, row in zip(tasks, self._rows, strict=True):
            planned[agents[_column(row)]][task] += 1
            if _is_restricted(mapping(row.get("testCase"))):
                restricted.add(task)
        repeats = {task: max(counts[task] for counts in planned.values()) for task in tasks if task not in restricted}
        configured = [test for test in listed(self._config.get("tests")) if isinstance(test, dict)]
        unstarted = len({fingerprint(test) for test in configured}) - len(set(tasks))
        fewest = min(repeats.values(), default=1)
        for agent, counts in done.items():
            for task, count in ((Counter(repeats) | planned[agent]) - counts).items():
                yield from pending_trials(str(self._file), agent, {}, tasks=[task], repeats=count)
            yield from pending_trials(str(self._file), agent, {}, repeats=fewest, total=max(unstarted, 0) * fewest)


def _is_restricted(test: Json) -> bool:
    return bool(test.get("providers") or test.get("prompts"))


def _column(row: Json) -> str:
    index = count_of(row.get("promptIdx"))
    if index is not None:
        return str(index + 1)
    return text([row["provider"], first(mapping(row.get("prompt")), "label", "display")])


def _task_names(rows: list[Json]) -> list[str]:
    """A test's description, or else its variables. Different tests that would share a name each gain a mark."""
    mask = Mask()
    named: list[tuple[str, str]] = []
    for row in rows:
        test = mapping(row.get("testCase"))
        given = mapping(test.get("vars")) or mapping(row.get("vars"))
        # promptfoo adds these as it runs.
        variables = {key: value for key, value in given.items() if not key.startswith("_") and key != "sessionId"}
        described = text(test.get("description") or row.get("description"))
        name = " ".join((described or ", ".join(f"{key}={text(value)}" for key, value in variables.items())).split())
        shown = "".join(filter(str.isprintable, mask(name[: 10 * _MAX_TASK_CHARS])))[:_MAX_TASK_CHARS]
        mark = fingerprint([described, variables, test.get("assert"), test.get("threshold")])
        if shown != name or not name:
            shown = f"{shown} {fingerprint(name)}".strip()
        named.append((shown, mark))
    meanings = Counter(name for name, _ in set(named))
    return [name if meanings[name] == 1 else f"{name} {mark}" for name, mark in named]
