"""One trial of another harness, and how its score becomes a verdict."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..evidence import Evidence
from ..grade import Grade
from ..policy import Blame, Verdict
from ..traces.values import DECODER, Json, mended

MAX_FILE_BYTES = 1 << 30


class ForeignTrial(NamedTuple):
    """The evidence holds its stop, its cause and what it spent, even where there is no transcript."""

    where: str
    task: str
    agent: str
    evidence: Evidence
    number: int | None = None
    started: float | None = None
    score: float | None = None
    verdict: Verdict = Verdict.UNDETERMINED
    """What stands where there is no score."""

    def grade(self, pass_at: float | None) -> Grade:
        """A score that a model's or a sandbox's outage produced is not counted against the agent."""
        rule, score = self.evidence.stop.rule, self.score
        if score is not None and not math.isfinite(score):
            score = None
        if score not in (None, 0, 1) and pass_at is None:
            raise InputError(f"{self.where}: the score {score:g} is neither 0 nor 1; say what passes with --pass-at")
        verdict = (
            self.verdict
            if score is None
            else Verdict.PASS
            if score >= (1 if pass_at is None else pass_at)
            else Verdict.FAIL
        )
        if verdict is Verdict.PASS:
            return Grade(verdict=verdict)
        if rule.verdict:
            return Grade(verdict=rule.verdict, blame=rule.blame, reason=self.evidence.cause)
        blame = {Verdict.FAIL: Blame.AGENT, Verdict.UNDETERMINED: Blame.GRADER}.get(verdict)
        unscored = "" if verdict is Verdict.FAIL else "it has no score"
        return Grade(
            verdict=verdict,
            blame=blame,
            reason=self.evidence.cause or (unscored if score is None else f"it scored {score:g}"),
        )


def parse_object(where: str, size_bytes: int, read: Callable[[], bytes]) -> Json:
    """A JSON object, or an error that names where it came from."""
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(f"{where}: over the limit of {MAX_FILE_BYTES >> 30} GiB for one JSON document")
    try:
        source = read().decode("utf-8-sig")
        document = mended(DECODER.decode(source), source)
    except json.JSONDecodeError as error:
        raise InputError(f"{where}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{where}: holds no JSON object")
    return document


def read_object(path: Path) -> Json:
    """The JSON object in a file."""
    try:
        return parse_object(str(path), path.stat().st_size, path.read_bytes)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def files_in(paths: Iterable[Path], wanted: Callable[[Path], bool]) -> Iterator[Path]:
    """Each file that is named, and the wanted ones below each folder, once."""
    found: dict[Path, Path] = {}
    for path in paths:
        for file in sorted(p for p in path.rglob("*") if p.is_file() and wanted(p)) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return iter(found.values())
