"""Stops each right solution short, to find the rules that it breaks for a moment on its way.

A fault at such a moment would be stored as a violation by an agent that was doing the right thing.
"""

import asyncio
from collections.abc import Iterator

from trialyard.core.evidence import Evidence
from trialyard.core.plan import PlannedTask, TaskContent
from trialyard.core.record import Record
from trialyard.core.stops import Stop, Verdict
from trialyard.core.task import Script, Task
from trialyard.core.validation import Problem
from trialyard.store.archives import Archives
from trialyard.store.runs import Run

MAX_STOPS = 30
"""Of one solution. Each is a trial that replays all the steps before it."""

_PREFIX = "interrupted/"
_RULES = ("constraints", "trajectory")


def is_interrupted(script: str) -> bool:
    """Whether a script's name is that of a solution stopped short, such as `interrupted/reference@2`."""
    return script.startswith(_PREFIX)


def with_interrupted_scripts(tasks: tuple[PlannedTask, ...]) -> Iterator[PlannedTask]:
    """The tasks, with a script for each point where a right solution can stop. One case stands for the rest."""
    sources: set[str] = set()
    for task in tasks:
        content = task.content
        if not content or content.source in sources or not _has_rule_on_state(content.task):
            yield task
            continue
        sources.add(content.source)
        scripts = content.scripts | dict(_interrupted_scripts(content))
        yield task.model_copy(update={"content": content.model_copy(update={"scripts": scripts})})


def _has_rule_on_state(task: Task) -> bool:
    traits = (check.traits for _, _, check in task.checks(*_RULES))
    return any(each.provable_when_cut_short and each.subject not in ("answer", "trajectory") for each in traits)


def _interrupted_scripts(content: TaskContent) -> Iterator[tuple[str, Script]]:
    for name, script in content.scripts.items():
        if name != "reference" and not name.startswith("alternatives/"):
            continue
        calls = [number for number, step in enumerate(script.steps, 1) if step.tool]
        for number in calls[:-1][:MAX_STOPS]:  # after the last call, the state is that of the whole solution
            yield f"{_PREFIX}{name}@{number}", Script(steps=script.steps[:number])


def momentary_violations(
    run: Run, content: TaskContent, interrupted: list[Record], untouched: Record, archives: Archives
) -> list[Problem]:
    """A warning for each rule that a fault would turn against a right solution, at the first step where it would.

    `interrupted` are the results of the solutions that pass when they are whole, and `untouched` is that of `noop`.
    """
    from trialyard.graders.grader import Grader

    suspects = [record for record in interrupted if _fails_a_rule(record)]
    start = run.graded_evidence(untouched) if suspects else None
    if not start:
        return []
    grader = Grader(content.task, archives.folder(content.checks) if content.checks else None)
    problems: dict[str, Problem] = {}
    for record in sorted(suspects, key=lambda record: _last_step(record.agent)):
        graded = run.graded_evidence(record)
        if not graded:
            continue
        grade = asyncio.run(grader.grade(_as_if_lost(graded.evidence, start.evidence)))
        for check in grade.checks:
            if check.section in _RULES and check.verdict is Verdict.FAIL:
                message = (
                    f"{whole_script(record.agent)} breaks {check.name} after step {_last_step(record.agent)}, "
                    "and keeps it in the end. A fault just then would be recorded as a violation; "
                    "move the check to `outcome`"
                )
                problems.setdefault(check.name, Problem(level="warning", message=message, trial=str(record.id)))
    return list(problems.values())


def whole_script(interrupted: str) -> str:
    """The name of the solution that an interrupted script is the start of."""
    return interrupted.removeprefix(_PREFIX).rpartition("@")[0]


def _last_step(interrupted: str) -> int:
    """The number of an interrupted script's last step."""
    return int(interrupted.rpartition("@")[2])


def _fails_a_rule(record: Record) -> bool:
    return any(check.section in _RULES and check.verdict is Verdict.FAIL for check in record.checks)


def _as_if_lost(evidence: Evidence, untouched: Evidence) -> Evidence:
    """The evidence as a lost node would have left it. What `noop` left shows which rules held at the start."""
    return evidence.model_copy(
        update={"stop": Stop.NODE_LOST, "answer": None, "before": untouched.after | evidence.before}
    )
