"""Reading a run's results."""

from collections.abc import Iterator
from pathlib import Path

from trialyard.adapters.export import TrialRow, trial_rows, write_atif
from trialyard.core.errors import InputError
from trialyard.report.catalog import RunSummary, list_runs
from trialyard.report.models import MIN_COVERAGE, Report
from trialyard.store.attempts import RunAttempts, regrade_numbers
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run


def report(
    run: str, *, store: str | Path | None = None, min_coverage: float = MIN_COVERAGE, grading: int | None = None
) -> Report:
    """The scores, incidents and diagnoses of a run, finished or not.

    Scores stand where at least the share `min_coverage` of their planned trials passed or failed. `grading`
    chooses the verdicts: 0 as first graded, else a regrade's number, and by default the latest.
    """
    from trialyard.report.build import build_report

    return build_report(_history(run, store, grading), min_coverage=min_coverage, grading=grading)


def report_page(run: str, *, store: str | Path | None, min_coverage: float, grading: int | None) -> tuple[str, Report]:
    """The report as one HTML file, and as `report` gives it."""
    from trialyard.viewer.standalone import standalone

    page, opened = standalone(_history(run, store, grading), min_coverage, grading)
    return page, opened.summary


def _history(run: str, store: str | Path | None, grading: int | None) -> RunAttempts:
    stored = Run(open_blobs(store), run)
    if grading and stored.plan and grading not in (known := regrade_numbers(stored)):
        raise InputError(f"run '{run}' has no regrade {grading}; it has {', '.join(map(str, known)) or 'none'}")
    return RunAttempts(stored, grading=grading)


def export(run: str, *, all_attempts: bool = False, store: str | Path | None = None) -> Iterator[TrialRow]:
    """A row for each trial that has a result. `all_attempts` adds controls, and spoiled and replaced attempts."""
    return trial_rows(RunAttempts(Run(open_blobs(store), run)), all_attempts=all_attempts)


def export_atif(run: str, folder: str | Path, *, unmasked: bool = False, store: str | Path | None = None) -> int:
    """Writes an ATIF trajectory for each trial that has a result and evidence, and returns how many."""
    return write_atif(RunAttempts(Run(open_blobs(store), run)), Path(folder), unmasked=unmasked)


def runs(*, store: str | Path | None = None) -> list[RunSummary]:
    """The runs in a store, oldest first."""
    return list_runs(open_blobs(store))
