"""Reads a CSV file of another harness's results, a row a trial."""

import csv
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO, TypeVar

from trialyard.adapters.csv import values
from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.core.evidence import Usage
from trialyard.core.masking import Mask
from trialyard.core.plan import PlannedTask
from trialyard.core.record import MAX_REASON_CHARS, Place, Record
from trialyard.core.stops import Blame, Verdict
from trialyard.core.task import Kind

T = TypeVar("T")

FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
MAX_LINE_CHARS = 10_000_000
MAX_NAME_CHARS = 1_000
HEADER_WITHIN_LINES = 50

_PLACE = ("node", "endpoint", "zone", "service", "image", "worker")
_USAGE = ("seconds", "tokens", "tool_calls", "cost")
_LABELS = ("kind", "suite", "risk", "tags")
COLUMNS = ("task", "agent", "trial", "passed", "started", "reason", *_PLACE, *_USAGE, *_LABELS)


class Layout(NamedTuple):
    """How one file differs from the usual."""

    columns: dict[str, str]
    """The file's own name for some of `COLUMNS`. An empty name leaves that column out."""
    agent: str | None = None
    """The agent of every row."""
    kind: Kind = "capability"
    """That of tasks for which the file gives none."""
    pass_at: float | None = None
    """The least score that is a pass."""
    day_first: bool | None = None
    encoding: str = "utf-8-sig"


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


class ResultsFile:
    """A CSV file of results. Iterate over it for the records; a task's labels are known after that."""

    def __init__(self, path: Path, layout: Layout) -> None:
        for column in layout.columns.keys() - COLUMNS:
            raise InputError(f"--column: results have no column '{column}'; {nearest(column, COLUMNS)}")
        if layout.pass_at is not None and not math.isfinite(layout.pass_at):
            raise InputError(f"--pass-at: {layout.pass_at} is not a score")
        self._path, self._layout = path, layout
        self._line = 0
        self._labels: dict[str, tuple[str, ...]] = {}
        self._tasks: dict[str, PlannedTask] = {}
        self._numbered: bool | None = None
        self._days: bool | None = None
        self._repeats = Counter[tuple[str, str]]()
        self._named_trials: dict[tuple[str, str, str], int] = {}
        self._mask = lru_cache(10_000)(Mask())
        self._place = lru_cache(10_000)(self._read_place)

    def where(self) -> str:
        """The file, and the line that is being read."""
        return f"{self._path}:{self._line}" if self._line else str(self._path)

    def task(self, name: str) -> PlannedTask:
        """A task with the labels that its rows gave."""
        return self._tasks.get(name) or PlannedTask(id=name, kind=self._layout.kind)

    def __iter__(self) -> Iterator[Record]:
        csv.field_size_limit(MAX_LINE_CHARS)
        try:
            with self._path.open(encoding=self._layout.encoding, newline="") as file:
                yield from self._records(self._lines(file))
        except OSError as error:
            raise InputError(f"{self._path}: {error.strerror}") from None
        except UnicodeError:
            name = self._layout.encoding.removesuffix("-sig").upper()
            raise InputError(f"{self._path}: is not {name} text; save it as CSV UTF-8, or give --encoding") from None
        except csv.Error as error:
            raise InputError(f"{self._path}:{self._line + 1}: not valid CSV ({error}); check its quotes") from None
        except ValueError as error:
            raise InputError(f"{self.where()}: {error}") from None
        except LookupError:
            raise InputError(f"--encoding: '{self._layout.encoding}' is not a text encoding") from None

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(MAX_LINE_CHARS + 1):
            if len(line) > MAX_LINE_CHARS:
                raise ValueError(f"a line is over the limit of {MAX_LINE_CHARS:,} characters")
            yield line

    def _records(self, lines: Iterator[str]) -> Iterator[Record]:
        header = self._header(lines)
        at, width = self._positions(header.names), len(header.names)
        comma = header.separator == ";"
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
        for cells in reader:
            row = {column: cells[position].strip() if position < len(cells) else "" for column, position in at.items()}
            self._line = header.line + reader.line_num
            if any(cell.strip() for cell in cells[width:]):
                raise ValueError(f"has {len(cells)} cells, and the header {width}; quote text that holds a separator")
            repeated = _plain(row["passed"]) == header.names[at["passed"]]  # files joined end to end
            if any(row.values()) and not repeated:
                yield self._record(row, comma)
        self._line = 0

    def _wanted(self, names: list[str]) -> dict[str, str]:
        usual = {column: column for column in COLUMNS} | ({} if "passed" in names else {"passed": "verdict"})
        return usual | {column: _plain(name) for column, name in self._layout.columns.items()}

    def _header(self, lines: Iterator[str]) -> _Header:
        """The first line that names the task and the verdict, by whichever separator makes it do so."""
        best, likeness = None, (0, 1)
        for number, line in enumerate(islice(lines, HEADER_WITHIN_LINES), 1):
            for separator in ",;\t|":
                names = [_plain(name) for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
                wanted = self._wanted(names)
                if all(wanted[column] and wanted[column] in names for column in ("task", "passed")):
                    self._line = number
                    return _Header(number, separator, names)
                known_names = set(wanted.values()) & set(filter(None, names))
                score = (len(known_names), len(names))
                if score > likeness:
                    best, likeness = _Header(number, separator, names), score
        if not best:
            raise ValueError("has no header such as task,agent,trial,passed")
        self._line = best.line
        return best

    def _positions(self, names: list[str]) -> dict[str, int]:
        wanted = self._wanted(names)
        needed = ["task", "passed", *([] if self._layout.agent else ["agent"])]
        for column in (*needed, *(column for column, name in self._layout.columns.items() if name)):
            if not wanted[column] or wanted[column] not in names:
                other = ", or name the agent with --agent" if column == "agent" else ""
                raise ValueError(
                    f"has no column '{self._layout.columns.get(column) or column}' among "
                    f"{values.shown(', '.join(names), 300)}; say which to use with --column {column}=NAME{other}"
                )
        found = {column: name for column, name in wanted.items() if name and name in names}
        for name in found.values():
            if names.count(name) > 1:
                raise ValueError(f"has two columns named '{name}'; remove or rename one")
        if self._layout.agent and "agent" in found:
            raise ValueError("has an agent column; leave out --agent, or ignore the column with --column agent=")
        return {column: names.index(name) for column, name in found.items()}

    def _record(self, row: dict[str, str], comma: bool) -> Record:
        def read(column: str, parse: Callable[[str, bool], T]) -> T | None:
            text = row.get(column, "")
            try:
                return None if values.is_blank(text) else parse(text, comma)
            except ValueError as error:
                raise ValueError(f"{column}: {error}") from None

        task, agent = _name(row["task"], "task"), _name(self._layout.agent or row["agent"], "agent")
        verdict = values.verdict(row["passed"], self._layout.pass_at)
        fields: dict[str, object] = {"task": task, "agent": agent, "verdict": verdict}
        fields["trial"] = self._trial(task, agent, row.get("trial"))
        if verdict is Verdict.FAIL:
            fields["blame"] = Blame.AGENT
        if "started" in row:
            fields["started"] = read("started", self._moment)
        if verdict is not Verdict.PASS and row.get("reason"):
            fields["reason"] = self._mask(_text(row["reason"])[: 10 * MAX_REASON_CHARS])[:MAX_REASON_CHARS]
        if not row.keys().isdisjoint(_PLACE):
            fields["place"] = self._place(*map(row.get, _PLACE))
        if not row.keys().isdisjoint(_USAGE):
            seconds, cost = read("seconds", values.amount), read("cost", values.amount)
            tokens, calls = read("tokens", values.count), read("tool_calls", values.count)
            fields["usage"] = Usage(seconds=seconds, cost=cost, input_tokens=tokens, tool_calls=calls)
        if not row.keys().isdisjoint(_LABELS):
            self._label(task, tuple(_text(row.get(column, "")) for column in _LABELS))
        return Record.model_validate(fields)

    def _moment(self, text: str, _: bool) -> float:
        if self._days is None:  # once for the whole file, so that the order of its times is always kept
            self._days = values.is_day_number(text)
        return values.moment(text, self._layout.day_first, days=self._days)

    def _trial(self, task: str, agent: str, text: str | None) -> int:
        """The file's own number. Repeats that it names in another way, or not at all, are numbered in order."""
        number = re.fullmatch(r"([0-9]{1,9})(?:[.,]0+)?", text) if text else None
        if self._numbered is None:
            self._numbered = bool(number)
        if self._numbered:
            if not number:
                raise ValueError(
                    f"trial: {values.shown(text or '')} is not a repeat's number; --column trial= ignores them"
                )
            return int(number[1])
        self._repeats[task, agent] += 1
        count = self._repeats[task, agent]
        return self._named_trials.setdefault((task, agent, text), count) if text else count

    def _read_place(self, *texts: str | None) -> Place:
        node, endpoint, zone, service, image, worker = (
            self._mask(_name(text, "place")) if text and not values.is_blank(text) else None for text in texts
        )
        services = (service,) if service else ()
        return Place(node=node, endpoint=endpoint, zone=zone, services=services, image=image, worker=worker)

    def _label(self, task: str, labels: tuple[str, ...]) -> None:
        if not any(labels) or self._labels.get(task) == labels:
            return
        kind, suite, risk, tags = ("" if values.is_blank(text) else text for text in labels)
        planned = PlannedTask(
            id=task,
            kind=values.choice("kind", kind, "regression", "capability") if kind else self._layout.kind,
            suite=suite,
            risk=values.choice("risk", risk, "low", "medium", "high") if risk else None,
            tags=tuple(sorted({tag.strip() for tag in re.split(r"[,;|]", tags)} - {""})),
        )
        if self._tasks.setdefault(task, planned) != planned:
            raise ValueError(f"task '{task}' has another kind, suite, risk or tags on an earlier line")
        self._labels[task] = labels


@lru_cache(1_000)
def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.replace("\ufeff", "").strip().lower())


def _text(cell: str) -> str:
    """Less the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def _name(cell: str, what: str) -> str:
    if not cell:
        raise ValueError(f"the {what} is empty; every row is one trial, so fill it in or remove the row")
    if len(cell) > MAX_NAME_CHARS:
        raise ValueError(f"the {what} is over the limit of {MAX_NAME_CHARS:,} characters")
    return " ".join(unicodedata.normalize("NFC", _text(cell)).split())
