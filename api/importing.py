"""Results from other harnesses."""

from collections.abc import Mapping
from pathlib import Path

from ..contracts.results import Layout, ResultsFile
from ..contracts.task import Kind
from ..report.importing import store_imported
from ..store.blobs import open_blobs


def import_results(
    file: str | Path,
    *,
    run_id: str,
    columns: Mapping[str, str] | None = None,
    agent: str | None = None,
    kind: Kind = "capability",
    pass_at: float | None = None,
    day_first: bool | None = None,
    encoding: str = "utf-8-sig",
    facts: Mapping[str, str] | None = None,
    store: str | Path | None = None,
) -> int:
    """Stores a CSV file of trials as a run, and returns how many there were.

    `columns` gives the file's own names, as in `{"passed": "reward"}`. `pass_at` is the least score that is a pass.
    """
    layout = Layout(
        columns=dict(columns or {}), agent=agent, kind=kind, pass_at=pass_at, day_first=day_first, encoding=encoding
    )
    results = ResultsFile(Path(file), layout)
    run = store_imported(open_blobs(store), run_id, results, source=results.where, task=results.task, facts=facts)
    return sum(cell.trials for cell in run.plan.cells)
