"""A validation in the terminal."""

import shlex
from collections import Counter
from itertools import groupby

from trialyard.cli.app import Exit
from trialyard.core.masking import printable
from trialyard.core.validation import TaskValidation, Validation

_SHOWN_CASES = 5


def print_validation(validation: Validation, as_json: bool = False) -> None:
    """A line for each task, with its problems under it. A task's cases share one line where they are alike."""
    if as_json:
        print(validation.model_dump_json(indent=2))
        return
    width = min(60, max(len(task.task) for task in validation.tasks))
    for name, group in groupby(validation.tasks, lambda task: task.task.partition("/")[0]):
        cases = list(group)
        if len(cases) <= _SHOWN_CASES:
            for task in cases:
                _print_task(task, task.task, width)
            continue
        for state in ("ok", "INVALID", "unfinished"):
            alike = [task for task in cases if _state(task) == state]
            if alike and len({task.problems for task in alike}) == 1 < len(alike):
                _print_task(alike[0], f"{name} ({len(alike):,} cases)", width)
                continue
            for task in alike[:_SHOWN_CASES]:
                _print_task(task, task.task, width)
            if len(alike) > _SHOWN_CASES:
                print(printable(f"{state:<11}{len(alike) - _SHOWN_CASES:,} more of {name}; --json lists them"))
    states = Counter(map(_state, validation.tasks))
    print(f"\nValid: {states['ok']:,} of {len(validation.tasks):,} tasks, by {validation.trials:,} trials.")
    if trial := next((p.trial for task in validation.tasks for p in task.problems if p.trial), None):
        print(printable(f"The evidence is kept, as in: trialyard show {validation.run} {shlex.quote(trial)}"))
    if not validation.complete:
        print(f"The run is unfinished: trialyard resume {validation.run}")


def _state(task: TaskValidation) -> str:
    return "ok" if task.valid else "INVALID" if any(p.level == "error" for p in task.problems) else "unfinished"


def _print_task(task: TaskValidation, name: str, width: int) -> None:
    counts = f"counter-examples {task.counterexamples}, alternatives {task.alternatives}"
    print(printable(f"{_state(task):<11}{name:<{width}}  {counts}"))
    for problem in task.problems:
        print(printable(f"{'':<13}{problem.level}: {' '.join(problem.message.split())}"))


def exit_status(validation: Validation) -> int:
    """A task that is known to be wrong outranks one that is not known to be right."""
    states = set(map(_state, validation.tasks))
    return Exit.FAILED if "INVALID" in states else Exit.UNFINISHED if "unfinished" in states else 0
