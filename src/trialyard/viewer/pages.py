"""What each page of the viewer shows. A method's name is its page's address and its template's name."""

from collections.abc import Callable, Mapping
from itertools import islice

import numpy as np

from trialyard.audit.store import StoredAudit, audit_ids
from trialyard.audit.verify.store import Verifications
from trialyard.core.errors import InputError
from trialyard.core.evidence import Evidence, Message
from trialyard.core.grade import Grade
from trialyard.core.plan import TrialId
from trialyard.core.reviews import Label
from trialyard.core.stops import Verdict
from trialyard.report import compare as comparison
from trialyard.report.catalog import list_runs
from trialyard.report.reviews import Reviews, queue
from trialyard.report.sides import paired
from trialyard.store.archives import Archives
from trialyard.store.blobs import Blobs
from trialyard.store.runs import GradedEvidence, Run
from trialyard.viewer import evidence, figures
from trialyard.viewer.cache import Library, OpenRun
from trialyard.viewer.evidence import Mask
from trialyard.viewer.filters import conditions, line, select

PAGE_ROWS = 100
REVIEW_SAMPLE = 5

Query = Mapping[str, str]
Values = dict[str, object]
OpenVerifications = Callable[[Blobs], Verifications]
"""Opens a store's verifications. The layer above knows how reviews and earlier failures change their verdicts."""


def run_values(opened: OpenRun, wanted: Query, start: int, size: int) -> Values:
    """For the template `run`."""
    rows, count = figures.grid(opened, wanted, start, size)
    tags = sorted({tag for task in opened.run.plan.tasks for tag in task.tags})
    drawn = {"grid": rows, "spending": figures.spending(opened), "node_map": figures.node_map(opened)}
    paging = {"start": start, "size": size, "count": count, "wanted": wanted}
    return {"run": opened.run.id, "report": opened.summary, "tags": tags, **drawn, **paging}


def trial_values(opened: OpenRun, trial: TrialId, attempt: int, archives: Archives, mask: Mask) -> Values:
    """For the macro `trial`. Attempts count from 1, and 0 is the one that counts."""
    run, attempts = opened.run, opened.history.of(trial)
    if not attempts or attempt > len(attempts):
        raise InputError(f"run '{run.id}' has no such attempt at {trial}")
    attempt = attempt or next((n for n, each in enumerate(attempts, 1) if each.is_result), len(attempts))
    record = attempts[attempt - 1].record
    exact = run.dossier(record)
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


class Pages:
    """Each method takes a query, blocks, and raises InputError where the query names nothing in the store."""

    def __init__(self, blobs: Blobs, *, unmasked: bool, verifications: OpenVerifications = Verifications) -> None:
        self._blobs = blobs
        self._verifications = verifications
        self._library = Library(blobs)
        self.archives = Archives(blobs)
        self._unmasked = unmasked

    def runs(self, query: Query) -> Values:
        """The store's runs, newest first, with its latest audits and verifications."""
        runs, start = list_runs(self._blobs)[::-1], _number(query, "start")
        audits = [StoredAudit(self._blobs, name).summary for name in audit_ids(self._blobs)[:10]]
        others = {"audits": audits, "verifications": self._verifications(self._blobs).newest(10)}
        return {"runs": runs[start : start + PAGE_ROWS], "store": self._blobs.url} | others | _paged(query, len(runs))

    def run(self, query: Query) -> Values:
        """The answer for one run."""
        return run_values(self._opened(query), conditions(query), _number(query, "start"), PAGE_ROWS)

    def trials(self, query: Query) -> Values:
        """The trials behind a figure."""
        opened, wanted = self._opened(query), conditions(query)
        table, rows = opened.table, np.flatnonzero(select(opened, wanted))
        rows = rows[np.lexsort((table.trial[rows], table.cell[rows]))]
        lines = [line(table, int(row)) for row in rows[_number(query, "start") :][:PAGE_ROWS]]
        return {"run": opened.run.id, "lines": lines, "wanted": wanted} | _paged(query, len(rows))

    def trial(self, query: Query) -> Values:
        """One attempt."""
        opened = self._opened(query)
        values = trial_values(
            opened,
            opened.run.plan.trial(query.get("id", "")),
            _number(query, "attempt"),
            self.archives,
            self._mask(opened.run),
        )
        return {"run": opened.run.id, "shown": values}

    def text(self, query: Query) -> str:
        """The whole of one message or tool result."""
        opened = self._opened(query)
        run, attempts = opened.run, opened.history.of(opened.run.plan.trial(query.get("id", "")))
        for attempt in attempts[_number(query, "attempt") - 1 :][:1]:
            for event in (run.dossier(attempt.record) or _NOTHING).evidence.transcript[_number(query, "event") :][:1]:
                return self._mask(run)(event.text if isinstance(event, Message) else event.result)
        raise InputError("that trial has no such message")

    def compare(self, query: Query) -> Values:
        """Two agents, of one run or of two."""
        names = [f"{run.run}:{agent}" for run in list_runs(self._blobs)[::-1] for agent in run.agents]
        chosen = [query.get(name, "") for name in ("first", "second")]
        sides = paired([self._library.side(name) for name in chosen if all(chosen)])
        shared = comparison.shared_tasks(sides) if sides else {}
        found = [comparison.compare(sides, kind, tasks) for kind, tasks in shared.items()]
        return {"names": names, "chosen": chosen, "comparisons": found}

    def paths(self, query: Query) -> Values:
        """A passing and a failing trial of one task, by `first`, `second` or both."""
        sides = [self._library.side(query[name]) for name in ("first", "second") if query.get(name)]
        found: list[tuple[str, TrialId, GradedEvidence]] = []
        for verdict in (Verdict.PASS, Verdict.FAIL):
            # The side that has more of this verdict shows best how the two differ.
            wanted = {"task": query.get("task", ""), "verdict": verdict}
            rows = [(side.analysis, select(side.analysis, wanted | {"agent": side.agent})) for side in sides]
            analysis, own = max(rows, key=lambda each: int(each[1].sum()), default=(None, None))
            if analysis is None or own is None or not own.any():
                raise InputError(f"task '{wanted['task']}' has no trial here whose verdict is {verdict}")
            trial = line(analysis.table, int(own.argmax())).id
            record = next(attempt.record for attempt in analysis.history.of(trial) if attempt.is_result)
            if not (dossier := analysis.run.dossier(record)):
                raise InputError(f"{trial} has no transcript to set beside another")
            found.append((analysis.run.id, trial, evidence.shown(dossier, self._mask(analysis.run))))
        return {"pair": found, "parts": evidence.parting(found[0][2].evidence, found[1][2].evidence)}

    def review(self, query: Query) -> Values:
        """The next trial in the human queue after `skip` others, with nothing that gives its verdict away."""
        opened, skip = self._opened(query), _number(query, "skip")
        reviews = Reviews(opened.run)
        waiting = queue(opened.history, reviews, REVIEW_SAMPLE)
        values: Values = {"run": opened.run.id, "waiting": len(waiting), "skip": skip, "by": query.get("by", "")}
        values |= {"last": next(reversed(reviews.latest.values()), None), "shown": None}
        for record in waiting[skip : skip + 1]:
            shown = trial_values(opened, record.id, 0, self.archives, self._mask(opened.run))
            values |= {"shown": shown, "judged": reviews.criteria(record)}
        return values

    def decide(self, form: Query) -> None:
        """Stores a review. The fields `check.NAME` label judge checks."""
        opened, verdict = self._opened(form), form.get("verdict")
        results = [
            attempt.record
            for attempt in opened.history.automatic().of(opened.run.plan.trial(form.get("id", "")))
            if attempt.is_result
        ]
        if not results or verdict not in ("pass", "fail"):
            raise InputError("a decision is pass or fail, on a trial that has a result")
        labels = {name: label for name, label in form.items() if name.startswith("check.") and label}
        checks: dict[str, Label] = {name[6:]: "pass" if label == "pass" else "fail" for name, label in labels.items()}
        why = form.get("why", "").strip() or "no reason given"
        Reviews(opened.run).add(results[0], verdict, by=form.get("by", ""), why=why, checks=checks or None)

    def audit(self, query: Query) -> Values:
        """An audit's faults, and its conversations by pages."""
        stored, start, severity = self._audit(query), _number(query, "start"), query.get("severity")
        rows = (row for row in stored.conversations() if severity in (None, row.severity))
        count = sum(number for level, number in stored.summary.severities.items() if severity in (None, level))
        values = {"audit": stored.summary, "rows": list(islice(rows, start, start + PAGE_ROWS)), "severity": severity}
        return values | _paged(query, count)

    def finding(self, query: Query) -> Values:
        """One audited conversation."""
        stored = self._audit(query)
        if not (row := next((row for row in stored.conversations() if row.finding == query.get("id")), None)):
            raise InputError(f"audit '{stored.id}' has no such finding")
        exact = _NOTHING.model_copy(update={"evidence": stored.kept(row).conversation.evidence})
        shown = evidence.shown(exact, str if self._unmasked else stored.mask).evidence
        return {"audit": stored.summary, "row": row, "evidence": shown}

    def verification(self, query: Query) -> Values:
        """A change, before and after, and what people decided on this verification of it."""
        stored = self._verifications(self._blobs)
        found = stored.get(query.get("id", ""))
        return {"found": found, "rulings": stored.rulings(found)}

    def _opened(self, query: Query) -> OpenRun:
        return self._library.run(query.get("run", ""))

    def _audit(self, query: Query) -> StoredAudit:
        return StoredAudit(self._blobs, query.get("audit", ""))

    def _mask(self, run: Run) -> Mask:
        return str if self._unmasked else run.mask


_NOTHING = GradedEvidence(evidence=Evidence(), grade=Grade(verdict=Verdict.UNDETERMINED))


def _number(query: Query, name: str) -> int:
    if not (text := query.get(name) or "0").isdecimal() or len(text) > 9:
        raise InputError(f"'{name}' must be a whole number")
    return int(text)


def _paged(query: Query, count: int) -> Values:
    return {"start": _number(query, "start"), "size": PAGE_ROWS, "count": count}
