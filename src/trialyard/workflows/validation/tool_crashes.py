"""Reads the trial in which `validate` called a task's tools with extreme arguments."""

import json
from collections.abc import Iterator

from trialyard.core.evidence import ToolCall
from trialyard.core.record import Record
from trialyard.core.stops import Blame
from trialyard.core.text import brief, counted
from trialyard.core.validation import Problem
from trialyard.store.runs import Run

_SHOWN_CRASHES = 5
_SHOWN_VALUE_CHARS = 24


def crash_problems(run: Run, records: list[Record]) -> Iterator[Problem]:
    """A warning for each crash. The task stays valid, since only the trials that meet the crash lose their verdict."""
    if not records:
        yield Problem(level="unfinished", message="some of its trials have not run")
    for record in records:
        trial, dossier = str(record.id), run.dossier(record)
        crashes = [call for call in dossier.evidence.calls if call.crashed] if dossier else []
        for call in crashes[:_SHOWN_CRASHES]:
            why = brief(run.mask(call.result.partition(": ")[2]), 200)
            message = f"{run.mask(_shown(call))} crashes: {why}. Refuse such a call, as by raising ValueError"
            yield Problem(level="warning", message=message, trial=trial)
        if len(crashes) > _SHOWN_CRASHES:
            more = counted(len(crashes) - _SHOWN_CRASHES, "more such call")
            yield Problem(level="warning", message=f"and {more}", trial=trial)
        if record.stop.rule.verdict and record.stop.rule.blame is not Blame.TASK:  # the other scripts report the task's
            message = f"trying extreme arguments on its tools ended with {record.stop}: {record.cause}"
            yield Problem(level="warning", message=message, trial=trial)


def _shown(call: ToolCall) -> str:
    values = {name: json.dumps(value, ensure_ascii=False) for name, value in call.arguments.items()}
    return f"{call.tool}({', '.join(f'{name}={_shortened(value)}' for name, value in values.items())})"


def _shortened(value: str) -> str:
    if len(value) <= _SHOWN_VALUE_CHARS:
        return value
    return f"{value[: _SHOWN_VALUE_CHARS // 2]}... ({len(value):,} characters)"
