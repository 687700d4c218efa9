"""Results from other harnesses."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from trialyard.adapters.csv.results import Layout, ResultsFile
from trialyard.adapters.csv.runs import store_imported
from trialyard.adapters.runs import Imported, store_foreign
from trialyard.core.task import Kind
from trialyard.store.blobs import open_blobs
from trialyard.traces.formats import Harness, name_binary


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
    harness: Harness | None,
    paths: Iterable[str | Path],
    *,
    run_id: str,
    agent: str | None = None,
    score: str | None = None,
    pass_at: float | None = None,
    facts: Mapping[str, str] | None = None,
    store: str | Path | None = None,
) -> int:
    """Stores another harness's files as a run, and returns how many finished trials there were.

    With None for `harness`, each file's shape chooses its reader. `agent` makes one agent of all, and `score` chooses
    among several rewards or scorers. What is pending, unread or scored otherwise in the files is logged as a warning.
    """
    imported = import_files(
        harness, paths, run_id=run_id, agent=agent, score=score, pass_at=pass_at, facts=facts, store=store
    )
    for note in imported.notes:
        logging.getLogger("trialyard").warning("%s", note)
    return imported.trials


def import_files(
    harness: Harness | None,
    paths: Iterable[str | Path],
    *,
    run_id: str,
    agent: str | None,
    score: str | None,
    pass_at: float | None,
    facts: Mapping[str, str] | None,
    store: str | Path | None,
    kind: Kind = "capability",
) -> Imported:
    """As `import_logs`, and returns all that there is to tell."""
    from trialyard.adapters.readers import read_results
    from trialyard.adapters.trial import Scoring

    given = [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))
    entries = read_results(given, harness, Scoring(score, pass_at))
    source = ", ".join(map(str, given))
    return store_foreign(
        open_blobs(store), run_id, entries, source=source, agent=agent, kind=kind, pass_at=pass_at, facts=facts
    )


def is_table(path: Path) -> bool:
    """Whether a path is for `import_results`: anything but a folder, a JSON file or a known binary format."""
    if path.is_dir() or path.suffix.lower() in (".json", ".jsonl", ".eval"):
        return False
    if path.is_file():  # A pipe can be read only once.
        with suppress(OSError), path.open("rb") as file:
            head = file.read(100)
            return not name_binary(head) and not b"".join(head.split()).startswith((b'{"', b'[{"'))
    return True
