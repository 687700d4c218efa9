"""Finds the results among some files and folders, and gives each to the reader that its shape calls for."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from trialyard.adapters.atif import read_trajectories
from trialyard.adapters.files import read_document, wrong_format
from trialyard.adapters.harbor.results import read_harbor_jobs
from trialyard.adapters.inspect.results import INDEXES, read_inspect_logs
from trialyard.adapters.promptfoo.results import read_promptfoo
from trialyard.adapters.tau.tau2_results import read_tau2
from trialyard.adapters.tau.tau_bench_results import read_tau_bench
from trialyard.adapters.terminal_bench import read_terminal_bench
from trialyard.adapters.trial import Entry, Note, Scoring
from trialyard.core.errors import InputError
from trialyard.traces.formats import Format, Harness, name_format

READERS: dict[Harness, Callable[[Iterable[Path], Scoring], Iterator[Entry]]] = {
    "harbor": read_harbor_jobs,
    "inspect": read_inspect_logs,
    "atif": read_trajectories,
    "terminal-bench": read_terminal_bench,
    "tau-bench": read_tau_bench,
    "tau2": read_tau2,
    "promptfoo": read_promptfoo,
}
_JOB_FORMATS: set[Harness] = {"harbor", "terminal-bench"}
"""Formats in which a whole folder is one job."""
_VERSIONS: tuple[set[Harness], ...] = (_JOB_FORMATS, {"tau-bench", "tau2"})
"""Formats of one benchmark, either of whose commands takes both."""
_FOLDER_MARKERS = ("result.json", "lock.json", "results.json", "run_metadata.json")
"""The files that make a folder a job or a run, to which all else in it belongs."""
_SUFFIXES = (".json", ".jsonl", ".eval")
_UNREAD_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".gz", ".zip")
"""Files that may well hold results, and that are not read from a folder."""
_NOT_FROM_A_FOLDER = (
    "only JSON files and Inspect logs are read from a folder; name a table itself, or unpack an archive"
)
_INSPECT_ARCHIVE = Format("an Inspect log", "", "inspect")


def read_results(paths: Iterable[Path], harness: Harness | None, scoring: Scoring) -> Iterator[Entry]:
    """All that these files and folders hold. With no `harness`, any format that can be imported is taken."""
    if harness in ("atif", "inspect"):  # Their files stand alone, wherever they lie.
        yield from READERS[harness](paths, scoring)
        return
    wanted = _formats_taken_by(harness)
    expected = f"a {harness} result" if harness else "a result that Trialyard imports"
    found: defaultdict[Harness, dict[Path, Path]] = defaultdict(dict)
    unread: list[tuple[Path, Format | None]] = []
    passed_over: list[Path] = []
    for path in paths:
        files = _files(path, jobs_only=wanted == _JOB_FORMATS)
        if not files:
            raise InputError(f"{path}: holds no trials")
        for file, known in files:
            if known and known.harness and known.harness in wanted:
                found[known.harness].setdefault(file.resolve(), file)
            elif file == path:
                raise _refusal(file, expected)
            elif file.suffix.lower() in _UNREAD_SUFFIXES:
                passed_over.append(file)
            else:
                unread.append((file, known))
    if unread and not found:
        raise _refusal(next((file for file, known in unread if known), unread[0][0]), expected)
    if passed_over and not found:
        raise InputError(f"{passed_over[0]}: {_NOT_FROM_A_FOLDER}")
    for name, own in found.items():
        yield from READERS[name](own.values(), scoring)
    for file in passed_over:
        yield Note(f"{file} was not read: {_NOT_FROM_A_FOLDER}.")
    for file, known in unread:
        yield Note(f"{file} was not read: it is {known.name if known else f'not {expected}'}.")


def _formats_taken_by(harness: Harness | None) -> set[Harness]:
    if harness is None:
        return set(READERS)
    return next((versions for versions in _VERSIONS if harness in versions), {harness})


def _refusal(file: Path, expected: str) -> InputError:
    if _format_of(file) is _INSPECT_ARCHIVE:
        return InputError(f"{file}: is an Inspect log, not {expected}; use `{_INSPECT_ARCHIVE.command}`")
    return wrong_format(file, read_document(file), expected)


def _format_of(file: Path) -> Format | None:
    return _INSPECT_ARCHIVE if file.suffix.lower() == ".eval" else name_format(read_document(file))


def _files(path: Path, *, jobs_only: bool) -> list[tuple[Path, Format | None]]:
    """With `jobs_only`, other files are looked at only where there is no job, to say what is there instead."""
    if not path.is_dir():
        return [(path, _format_of(path))]
    return list(_walk(path, jobs_only=jobs_only)) or list(_walk(path, jobs_only=False))


def _walk(root: Path, *, jobs_only: bool) -> Iterator[tuple[Path, Format | None]]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    for name, folders, names in os.walk(root, onerror=refuse):
        folder = Path(name)
        folders.sort()
        markers = ((folder / marker, _format_of(folder / marker)) for marker in _FOLDER_MARKERS if marker in names)
        owner = next(((file, known) for file, known in markers if known and known.harness in _JOB_FORMATS), None)
        if owner:
            folders.clear()
            yield owner
            continue
        if jobs_only:
            continue
        for file in (folder / each for each in sorted(names) if each not in INDEXES):
            if file.suffix.lower() in _UNREAD_SUFFIXES:
                yield file, None
            elif file.suffix.lower() in _SUFFIXES:
                known = _format_of(file)
                if known and known.harness == "tau2" and "simulations" in folders and _has_own_simulations(file):
                    folders.remove("simulations")
                yield file, known


def _has_own_simulations(file: Path) -> bool:
    """Whether a tau2 file keeps its simulations in the folder beside it."""
    document = read_document(file)
    return isinstance(document, dict) and "simulations" not in document
