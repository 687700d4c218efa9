"""Looking into one trial."""

from pathlib import Path

from trialyard.core.base import Format, StoredModel, nearest
from trialyard.core.errors import InputError
from trialyard.core.evidence import Evidence
from trialyard.core.grade import Grade
from trialyard.core.plan import TrialId
from trialyard.core.record import Record
from trialyard.core.reviews import Review
from trialyard.core.stops import Verdict
from trialyard.store.attempts import RunAttempts, StoredAttempt
from trialyard.store.blobs import open_blobs
from trialyard.store.redaction import redacted
from trialyard.store.reviews import StoredReviews
from trialyard.store.runs import Run


class TrialView(StoredModel):
    """One attempt of a trial with its evidence, which a lost or an imported attempt lacks."""

    format: Format = 1
    record: Record
    is_result: bool
    evidence: Evidence | None = None
    grade: Grade | None = None
    """The graders' own, whatever a person has decided."""
    review: Review | None = None
    """The decision that gave `record` its verdict, if a person made one."""
    attempts: tuple[Record, ...]
    """All of the trial's, oldest first."""
    files: dict[str, str] = {}
    """Where the exact evidence, the changed files and the trace are."""


def show(
    run: str, trial: str, *, attempt: int | None = None, unmasked: bool = False, store: str | Path | None = None
) -> TrialView:
    """`trial` is TASK:AGENT:NUMBER. With less, it is the first such trial that did not pass, or else the first."""
    stored = Run(open_blobs(store), run)
    attempts = find_trial(stored, trial)
    if attempt is not None and not 1 <= attempt <= len(attempts):
        raise InputError(f"{attempts[0].record.id} has no attempt {attempt}; it has {len(attempts)}")
    record, is_result, _ = attempts[attempt - 1] if attempt else result_of(attempts)
    records = tuple(each.record for each in attempts)
    view = TrialView(record=record, is_result=is_result, attempts=records, review=StoredReviews(stored).of(record))
    if not (dossier := stored.dossier(record)):
        return view
    dossier = dossier if unmasked or dossier.evidence.kept == "hashes" else redacted(dossier, stored.mask)
    keys = {"evidence": stored.evidence_key, "changes": stored.changes_key, "trace": stored.trace_key}
    files = {
        name: f"{stored.blobs.url}/{key(record)}" for name, key in keys.items() if stored.blobs.exists(key(record))
    }
    return view.model_copy(update={"evidence": dossier.evidence, "grade": dossier.grade, "files": files})


def find_trial(run: Run, text: str) -> list[StoredAttempt]:
    """Every attempt at the trial that `text` names, oldest first."""
    history = RunAttempts(run)
    name, colon, rest = text.partition(":")
    by_folder = [task.id for task in run.plan.tasks if task.folder == name]
    if len(by_folder) == 1 and name not in run.plan.task:
        text = by_folder[0] + colon + rest

    def named(trial: TrialId) -> bool:
        return text in (trial.task, f"{trial.task}:{trial.agent}", str(trial))

    found = (a for a in history if named(a.record.id))
    best = min(found, key=lambda a: (not a.is_result, a.record.verdict is Verdict.PASS, a.record.id), default=None)
    if best:
        return history.of(best.record.id)
    task, _, rest = text.partition(":")
    if task not in run.plan.task:
        raise InputError(f"run '{run.id}' has no task '{task}'; {nearest(task, run.plan.task)}")
    cells = ", ".join(f"{task}:{cell.agent}:1..{cell.trials}" for cell in run.plan.cells if cell.task == task)
    raise InputError(f"run '{run.id}' has no attempt at '{text}'{'' if rest else ' yet'}; it plans {cells}")


def result_of(attempts: list[StoredAttempt]) -> StoredAttempt:
    """The attempt that counts, or else the last."""
    return next((attempt for attempt in attempts if attempt.is_result), attempts[-1])
