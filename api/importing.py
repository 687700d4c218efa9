"""Results from other harnesses."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from ..contracts.results import Layout, ResultsFile
from ..contracts.task import Kind
from ..report.importing import store_foreign, store_imported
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


def import_logs(
    harness: Literal["harbor", "inspect", "atif"],
    paths: Iterable[str | Path],
    *,
    run_id: str,
    agent: str | None = None,
    score: str | None = None,
    pass_at: float | None = None,
    facts: Mapping[str, str] | None = None,
    store: str | Path | None = None,
) -> int:
    """Stores Harbor jobs, Inspect logs or ATIF trajectories as a run, and returns how many trials there were.

    `agent` renames every agent, and `score` chooses among several rewards or scorers.
    """
    from ..contracts.foreign import harbor_jobs, inspect_logs, trajectories

    readers = {
        "harbor": harbor_jobs.read_harbor_jobs,
        "inspect": inspect_logs.read_inspect_logs,
        "atif": trajectories.read_trajectories,
    }
    given = [Path(paths)] if isinstance(paths, str) else list(map(Path, paths))
    trials = (trial._replace(agent=agent or trial.agent) for trial in readers[harness](given, score))
    run = store_foreign(
        open_blobs(store), run_id, trials, source=", ".join(map(str, given)), pass_at=pass_at, facts=facts
    )
    return sum(cell.trials for cell in run.plan.cells)
