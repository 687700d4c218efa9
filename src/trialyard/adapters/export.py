"""A run's trials for other programs and for spreadsheets: as flat rows, or as trajectories."""

import csv
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TextIO

from trialyard.adapters.atif import trajectory
from trialyard.adapters.csv.results import FORMULA_STARTS
from trialyard.core.errors import InputError
from trialyard.core.masking import printable
from trialyard.core.stops import Blame, Stop, Verdict
from trialyard.store.attempts import RunAttempts, StoredAttempt
from trialyard.store.redaction import redacted
from trialyard.store.reviews import StoredReviews


class TrialRow(NamedTuple):
    """One trial's result, or one attempt at it. Its text is masked."""

    task: str
    agent: str
    trial: int
    verdict: Verdict
    stop: Stop
    blame: Blame | None
    attempts: int
    node: str | None
    trace_id: str | None
    kind: str
    suite: str
    risk: str | None
    tags: tuple[str, ...]
    reason: str
    failure_type: str | None
    claimed_done: bool
    violations: tuple[str, ...]
    zone: str | None
    endpoint: str | None
    started: str | None
    seconds: float | None
    """The agent's own time."""
    tokens: int | None
    tool_calls: int | None
    cost: float | None
    seed: int | None
    generation: int
    attempt: int
    scored: bool
    """Whether it is a result that the scores count."""
    automatic_verdict: Verdict
    """The graders' own, which `verdict` differs from only where a person decided otherwise."""
    reviewed_by: str | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None


def trial_rows(history: RunAttempts, *, all_attempts: bool) -> Iterator[TrialRow]:
    """A run's rows. Imported ones stream in the order in which they came; others are sorted by trial."""
    plan = history.run.plan
    every_row = (_row(history.reviews, attempt) for attempt in history.automatic())
    rows = (row for row in every_row if row.scored or all_attempts)
    if plan.purpose == "import":
        return rows
    return iter(sorted(rows, key=lambda row: (row.task, row.agent, row.trial, row.generation, row.attempt)))


def _row(reviews: StoredReviews, attempt: StoredAttempt) -> TrialRow:
    plan, review = reviews.run.plan, reviews.of(attempt.record)
    record, task = reviews.applied(attempt.record), plan.task[attempt.record.task]
    return TrialRow(
        *record.id,
        verdict=record.verdict,
        stop=record.stop,
        blame=record.blame,
        attempts=attempt.attempts,
        node=record.place.node,
        trace_id=record.trace_id,
        kind=task.kind,
        suite=task.suite,
        risk=task.risk,
        tags=task.tags,
        reason=record.reason or record.cause,
        failure_type=record.failure_type,
        claimed_done=record.claimed_done,
        violations=record.violations,
        zone=record.place.zone,
        endpoint=record.place.endpoint,
        started=None if record.started is None else datetime.fromtimestamp(record.started, UTC).isoformat(),
        seconds=record.usage.seconds,
        tokens=record.usage.tokens,
        tool_calls=record.usage.tool_calls,
        cost=record.usage.cost,
        seed=record.seed,
        generation=record.generation,
        attempt=record.attempt,
        scored=attempt.is_result and not plan.agent[record.agent].control,
        automatic_verdict=attempt.record.verdict,
        reviewed_by=review.by if review else None,
        input_tokens=record.usage.input_tokens,
        output_tokens=record.usage.output_tokens,
        cached_tokens=record.usage.cached_tokens,
        cache_write_tokens=record.usage.cache_write_tokens,
        reasoning_tokens=record.usage.reasoning_tokens,
    )


def write_atif(history: RunAttempts, folder: Path, *, unmasked: bool) -> int:
    """Writes a trajectory for each scored trial that has evidence, and returns how many."""
    run, count = history.run, 0
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for record in history.results():
            agent = run.plan.agent[record.agent]
            graded = None if agent.control else run.graded_evidence(record)
            if not graded:
                continue
            shown = graded if unmasked else redacted(graded, run.mask)
            endpoint = agent.requirements.endpoint
            model = endpoint.model if endpoint else None
            document = trajectory(run.id, record, shown.evidence, version=agent.digest()[:12], model=model)
            trial_name = record.key.partition(".g")[0]
            (folder / f"{trial_name}.json").write_text(json.dumps(document, ensure_ascii=False, indent=1), "utf-8")
            count += 1
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    return count


def write_jsonl(rows: Iterable[TrialRow], out: TextIO) -> None:
    """Writes a JSON object a line."""
    out.writelines(json.dumps({"format": 1} | row._asdict()) + "\n" for row in rows)


def write_csv(rows: Iterable[TrialRow], out: TextIO) -> None:
    """Writes the rows under a header. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    writer = csv.writer(out)
    writer.writerow(TrialRow._fields)
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: str | float | tuple[str, ...] | None) -> str | float | None:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | tuple):
        return value
    text = printable(", ".join(value) if isinstance(value, tuple) else value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
