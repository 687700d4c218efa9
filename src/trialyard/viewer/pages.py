"""What each page of the viewer shows. A method's name is its page's address and its template's name."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from trialyard.audit.store import StoredAudit, audit_ids
from trialyard.audit.verify.current import StandingVerifications
from trialyard.core.errors import InputError
from trialyard.core.evidence import Message
from trialyard.core.grade import Grade
from trialyard.core.plan import TrialId
from trialyard.core.reviews import Label
from trialyard.core.stops import Verdict
from trialyard.report import compare as comparison
from trialyard.report.catalog import list_runs
from trialyard.report.reviews import Reviews, queue
from trialyard.report.sides import Side, paired
from trialyard.store.archives import Archives
from trialyard.store.blobs import Blobs
from trialyard.store.runs import GradedEvidence, Run
from trialyard.viewer import evidence, figures
from trialyard.viewer.cache import OpenRun, RunCache
from trialyard.viewer.evidence import Mask
from trialyard.viewer.filters import attempt_line, conditions, select

PAGE_ROWS = 100
REVIEW_SAMPLE = 5
_LISTED_AUDITS = 10
_CHECK_FIELD = "check."

Query = Mapping[str, str]
Values = dict[str, object]


def run_values(opened: OpenRun, wanted: Query, start: int, size: int) -> Values:
    """The values for the template `run`."""
    rows, count = figures.grid(opened, wanted, start, size)
    return {
        "run": opened.run.id,
        "report": opened.summary,
        "tags": sorted({tag for task in opened.run.plan.tasks for tag in task.tags}),
        "grid": rows,
        "spending": figures.spending(opened),
        "node_map": figures.node_map(opened),
        "wanted": wanted,
        "start": start,
        "size": size,
        "count": count,
    }


def trial_values(opened: OpenRun, trial: TrialId, attempt: int, archives: Archives, mask: Mask) -> Values:
    """The values for the macro `trial`. Attempts count from 1, and 0 is the one that counts."""
    run = opened.run
    attempts = opened.history.of(trial)
    if not attempts or attempt > len(attempts):
        raise InputError(f"run '{run.id}' has no such attempt at {trial}")
    attempt = attempt or next((n for n, each in enumerate(attempts, 1) if each.is_result), len(attempts))
    record = attempts[attempt - 1].record
    exact = run.graded_evidence(record)
    return {
        "run": run.id,
        "record": record,
        "attempts": attempts,
        "number": attempt,
        "dossier": exact and evidence.shown(exact, mask),
        "tables": list(evidence.table_changes(exact.evidence, mask)) if exact else [],
        "diffs": evidence.file_diffs(run, record, exact.evidence, archives, mask) if exact else {},
        "bars": evidence.waterfall(run, record),
        "review": opened.history.reviews.of(record),
        "conditions": opened.summary.conditions | opened.summary.agent_conditions.get(trial.agent, {}),
        "evidence_key": run.evidence_key(record),
    }


class _Example(NamedTuple):
    run: str
    trial: TrialId
    graded: GradedEvidence


class Pages:
    """The viewer's pages, as the values for their templates.

    Each method takes a query, blocks, and raises InputError where the query names nothing in the store.
    """

    def __init__(self, blobs: Blobs, *, unmasked: bool) -> None:
        self._blobs = blobs
        self._cache = RunCache(blobs)
        self._unmasked = unmasked
        self.archives = Archives(blobs)

    def runs(self, query: Query) -> Values:
        """The store's runs, newest first, with its latest audits and verifications."""
        runs = list_runs(self._blobs)[::-1]
        start = _number(query, "start")
        return {
            "store": self._blobs.url,
            "runs": runs[start : start + PAGE_ROWS],
            "audits": [StoredAudit(self._blobs, name).summary for name in audit_ids(self._blobs)[:_LISTED_AUDITS]],
            "verifications": StandingVerifications(self._blobs).newest(_LISTED_AUDITS),
            **_paged(query, len(runs)),
        }

    def run(self, query: Query) -> Values:
        """The answer for one run."""
        return run_values(self._opened(query), conditions(query), _number(query, "start"), PAGE_ROWS)

    def trials(self, query: Query) -> Values:
        """The trials behind a figure."""
        opened = self._opened(query)
        wanted = conditions(query)
        table = opened.table
        rows = np.flatnonzero(select(opened, wanted))
        rows = rows[np.lexsort((table.trial[rows], table.cell[rows]))]
        start = _number(query, "start")
        lines = [attempt_line(table, int(row)) for row in rows[start : start + PAGE_ROWS]]
        return {"run": opened.run.id, "lines": lines, "wanted": wanted, **_paged(query, len(rows))}

    def trial(self, query: Query) -> Values:
        """One attempt."""
        opened = self._opened(query)
        trial = opened.run.plan.trial(query.get("id", ""))
        shown = trial_values(opened, trial, _number(query, "attempt"), self.archives, self._mask(opened.run))
        return {"run": opened.run.id, "shown": shown}

    def text(self, query: Query) -> str:
        """The whole of one message or tool result. Attempts count from 1, and 0 is the last."""
        opened = self._opened(query)
        run = opened.run
        attempts = opened.history.of(run.plan.trial(query.get("id", "")))
        number = _number(query, "attempt") or len(attempts)
        graded = run.graded_evidence(attempts[number - 1].record) if 1 <= number <= len(attempts) else None
        place = _number(query, "event")
        if not graded or place >= len(graded.evidence.transcript):
            raise InputError("that trial has no such message")
        event = graded.evidence.transcript[place]
        return self._mask(run)(event.text if isinstance(event, Message) else event.result)

    def compare(self, query: Query) -> Values:
        """Two agents, of one run or of two."""
        names = [f"{run.run}:{agent}" for run in list_runs(self._blobs)[::-1] for agent in run.agents]
        chosen = [query.get(name, "") for name in ("first", "second")]
        sides = paired([self._cache.side(name) for name in chosen if all(chosen)])
        shared = comparison.shared_tasks(sides) if sides else {}
        found = [comparison.compare(sides, kind, tasks) for kind, tasks in shared.items()]
        return {"names": names, "chosen": chosen, "comparisons": found}

    def paths(self, query: Query) -> Values:
        """A passing and a failing trial of one task, by `first`, `second` or both."""
        sides = [self._cache.side(query[name]) for name in ("first", "second") if query.get(name)]
        passing = self._example(sides, query.get("task", ""), Verdict.PASS)
        failing = self._example(sides, query.get("task", ""), Verdict.FAIL)
        parts = evidence.first_difference(passing.graded.evidence, failing.graded.evidence)
        return {"pair": [passing, failing], "parts": parts}

    def _example(self, sides: list[Side], task: str, verdict: Verdict) -> _Example:
        """A trial with this verdict, from the side that has more of them, which shows best how the two differ."""
        matching = [select(side.analysis, {"task": task, "verdict": verdict, "agent": side.agent}) for side in sides]
        counts = [int(rows.sum()) for rows in matching]
        if not any(counts):
            raise InputError(f"task '{task}' has no trial here whose verdict is {verdict}")
        best = counts.index(max(counts))
        analysis = sides[best].analysis
        trial = attempt_line(analysis.table, int(matching[best].argmax())).id
        record = next(attempt.record for attempt in analysis.history.of(trial) if attempt.is_result)
        graded = analysis.run.graded_evidence(record)
        if not graded:
            raise InputError(f"{trial} has no transcript to set beside another")
        return _Example(analysis.run.id, trial, evidence.shown(graded, self._mask(analysis.run)))

    def review(self, query: Query) -> Values:
        """The next trial in the human queue after `skip` others, with nothing that gives its verdict away."""
        opened = self._opened(query)
        skip = _number(query, "skip")
        reviews = Reviews(opened.run)
        waiting = queue(opened.history, reviews, REVIEW_SAMPLE)
        values: Values = {
            "run": opened.run.id,
            "waiting": len(waiting),
            "skip": skip,
            "by": query.get("by", ""),
            "last": next(reversed(reviews.latest.values()), None),
            "shown": None,
        }
        if skip < len(waiting):
            record = waiting[skip]
            values["shown"] = trial_values(opened, record.id, 0, self.archives, self._mask(opened.run))
            values["judged"] = reviews.criteria(record)
        return values

    def decide(self, form: Query) -> None:
        """Stores a review. The fields `check.NAME` label judge checks."""
        opened = self._opened(form)
        attempts = opened.history.automatic().of(opened.run.plan.trial(form.get("id", "")))
        result = next((attempt.record for attempt in attempts if attempt.is_result), None)
        verdict = form.get("verdict")
        if not result or verdict not in ("pass", "fail"):
            raise InputError("a decision is pass or fail, on a trial that has a result")
        checks: dict[str, Label] = {
            field.removeprefix(_CHECK_FIELD): "pass" if label == "pass" else "fail"
            for field, label in form.items()
            if field.startswith(_CHECK_FIELD) and label
        }
        why = form.get("why", "").strip() or "no reason given"
        Reviews(opened.run).add(result, verdict, by=form.get("by", ""), why=why, checks=checks or None)

    def audit(self, query: Query) -> Values:
        """An audit's faults, and its conversations by pages."""
        stored = self._audit(query)
        start = _number(query, "start")
        severity = query.get("severity")
        rows = (row for row in stored.conversations() if severity in (None, row.severity))
        count = sum(number for level, number in stored.summary.severities.items() if severity in (None, level))
        values = {"audit": stored.summary, "rows": list(islice(rows, start, start + PAGE_ROWS)), "severity": severity}
        return values | _paged(query, count)

    def finding(self, query: Query) -> Values:
        """One audited conversation."""
        stored = self._audit(query)
        row = next((row for row in stored.conversations() if row.finding == query.get("id")), None)
        if not row:
            raise InputError(f"audit '{stored.id}' has no such finding")
        exact = GradedEvidence(evidence=stored.kept(row).conversation.evidence, grade=Grade(verdict=row.verdict))
        shown = evidence.shown(exact, str if self._unmasked else stored.mask).evidence
        return {"audit": stored.summary, "row": row, "evidence": shown}

    def verification(self, query: Query) -> Values:
        """A change, before and after, and what people decided on this verification of it."""
        stored = StandingVerifications(self._blobs)
        found = stored.get(query.get("id", ""))
        return {"found": found, "rulings": stored.rulings(found)}

    def _opened(self, query: Query) -> OpenRun:
        return self._cache.run(query.get("run", ""))

    def _audit(self, query: Query) -> StoredAudit:
        return StoredAudit(self._blobs, query.get("audit", ""))

    def _mask(self, run: Run) -> Mask:
        return str if self._unmasked else run.mask


def _number(query: Query, name: str) -> int:
    text = query.get(name) or "0"
    if not text.isdecimal() or len(text) > 9:
        raise InputError(f"'{name}' must be a whole number")
    return int(text)


def _paged(query: Query, count: int) -> Values:
    return {"start": _number(query, "start"), "size": PAGE_ROWS, "count": count}
