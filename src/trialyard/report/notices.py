"""Signs that a score measures the set-up and not the agent."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from trialyard.core.plan import Plan
from trialyard.core.reviews import FailureGroups
from trialyard.core.stops import Stop, Verdict
from trialyard.core.text import brief, counted, listed
from trialyard.report.models import Loss, Notice
from trialyard.report.scores import VerdictCounts, is_scripted
from trialyard.report.shared_errors import cut_replies, shared_errors
from trialyard.report.table import AttemptTable, Column, signature
from trialyard.store.reviews import UNNAMED_FAULT

_FLAGS = {
    "prompt_dropped": "dropped part of the prompt in {}. Raise the server's context size",
    "tool_call_as_text": "returned a tool call as plain text in {}. Check the server's tool parser and chat template",
}


def losses(table: AttemptTable) -> list[Loss]:
    """The attempts that got no verdict, by cause, the largest first."""
    lost = table.outcome.where(lambda outcome: outcome.verdict is Verdict.UNDETERMINED)
    nodes = table.place.map(lambda place: place.node)
    found = [
        Loss(
            blame=blame,
            stop=stop,
            cause=table.outcome[int(rows[0])].reason,
            attempts=len(rows),
            undetermined=int(table.result[rows].sum()),
            nodes={node: count for node, count in nodes.count(rows).most_common() if node},
            examples=table.examples(rows),
        )
        for (blame, stop, _), rows in table.outcome.map(lambda o: (o.blame, o.stop, signature(o.reason))).split(lost)
    ]
    return sorted(found, key=lambda loss: (-loss.undetermined, -loss.attempts, loss.cause))


def notices(tally: VerdictCounts) -> Iterator[Notice]:
    """Every notice for a run, the gravest first."""
    yield from (Notice(kind="source_differs", text=text) for text in tally.table.plan.import_notes)
    yield from shared_errors(tally.table)
    yield from cut_replies(tally.table)
    for find in (_server_flags, _no_tool_calls, _images, _one_signature, _identical, _uneven, _lookalikes, _saturated):
        yield from find(tally)
    yield from _prose_unchecked(tally.table.plan)


def mixed_gradings(gradings: Counter[int]) -> Iterator[Notice]:
    """Trials that ran after a regrade were graded by the plan's own checks. `gradings` counts results by theirs."""
    if len(gradings) > 1:
        older = counted(gradings.total() - gradings[max(gradings)], "trial")
        text = f"Regrade {max(gradings)} did not take in {older}, whose verdicts come from older checks. Regrade again."
        yield Notice(kind="mixed_gradings", text=text)


def changed_by_review(groups: Iterable[FailureGroups]) -> Iterator[Notice]:
    """How many of each agent's verdicts are a person's and not the graders'."""
    for group in groups:
        if group.changed:
            text = (
                f"People's reviews changed {counted(group.changed, 'verdict')} of {group.agent}, "
                f"{group.false_passes:,} from pass to fail. The scores count their decisions."
            )
            yield Notice(kind="changed_by_review", text=text, agent=group.agent)


def interruptions(causes: Counter[str]) -> Iterator[Notice]:
    """What stopped the run's drivers."""
    for cause, times in causes.items():
        text = f"The run was interrupted{f' {times} times' * (times > 1)}: {brief(cause, 300).rstrip('.')}."
        yield Notice(kind="interrupted", text=f"{text} Attempts then in flight left no record and spent no retry.")


def _prose_unchecked(plan: Plan) -> Iterator[Notice]:
    has_judge = plan.settings.judge is not None
    tasks = [
        task.id
        for task in plan.tasks
        if task.content and any(check.is_left_out(has_judge=has_judge) for _, _, check in task.content.task.checks())
    ]
    if tasks:
        text = (
            f"The agent's prose was not checked in {counted(len(tasks), 'task')} ({listed(tasks)}), since the run has "
            f"no judge: a false statement to the user can pass. Run `trialyard regrade {plan.run} --judge FILE`."
        )
        yield Notice(kind="prose_unchecked", text=text, tasks=tuple(tasks))


def _server_flags(tally: VerdictCounts) -> Iterator[Notice]:
    table = tally.table
    for flag, flagged in table.outcome.split_by_each(lambda outcome: outcome.flags, table.result).items():
        for endpoint, rows in table.place.map(lambda place: place.endpoint).split(flagged):
            what = _FLAGS[flag].format(counted(len(rows), "trial"))
            text = f"{endpoint or 'The model server'} {what}: these failures may not be the model's."
            yield Notice(kind=flag, text=text, tasks=tuple(table.task.count(rows)))


def _no_tool_calls(tally: VerdictCounts) -> Iterator[Notice]:
    table = tally.table
    toolless = {task.id for task in table.plan.tasks if task.content and not task.content.offers_tools}
    has_tools = ~table.task.where(toolless.__contains__)
    finished = table.outcome.where(lambda outcome: outcome.stop is Stop.FINISHED)
    for agent, rows in table.agent.split(table.scored & has_tools & finished & (table.passed | table.failed)):
        calls = table.measures["tool_calls"][rows]
        if table.plan.agent[agent].traits.offers_tools_to_model and (calls == 0).all() and table.failed[rows].any():
            text = (
                f"{agent} called no tool in any of {counted(len(rows), 'trial')}. "
                "Check that its server has tool calling on, with the right parser."
            )
            yield Notice(kind="no_tool_calls", text=text, agent=agent)


def _images(tally: VerdictCounts) -> Iterator[Notice]:
    table = tally.table
    digests: defaultdict[str | None, list[str]] = defaultdict(list)
    for (image, digest), count in (
        table.place.map(lambda p: (p.image, p.image_digest)).count(table.result).most_common()
    ):
        if digest:
            digests[image].append(f"{digest.split('@')[-1][:19]} ({counted(count, 'trial')})")
    for image, seen in digests.items():
        if len(seen) > 1:
            yield Notice(kind="image_digests", text=f"{image} was not one image: {listed(seen)}. Name it by digest.")


def _cells(table: AttemptTable) -> Column[int]:
    return Column(table.cell, list(range(len(table.plan.cells))))


def _one_signature(tally: VerdictCounts) -> Iterator[Notice]:
    """A grader that cannot pass anything fails every trial in the same words."""
    table, plan = tally.table, tally.table.plan
    ways = table.outcome.map(lambda outcome: outcome.signature)
    passable = table.task.count(table.result & table.passed)
    hopeless = table.scored & table.failed & (tally.failed > 1)[table.cell] & ~table.task.where(passable.get)
    hopeless &= ~table.outcome.where(lambda outcome: UNNAMED_FAULT.name in outcome.open_rules)  # no check failed them
    hopeless &= table.agent.where(lambda name: name != "noop" or not is_scripted(plan, name))
    tasks: defaultdict[str, list[str]] = defaultdict(list)
    said: dict[str, str] = {}
    for task, rows in table.task.split(hopeless & any(ways.values)):
        if (way := ways[int(rows[0])]) and len(ways.count(rows)) == 1:
            tasks[way].append(task)
            said.setdefault(way, table.outcome[int(rows[0])].reason or way)
    for way, names in sorted(tasks.items(), key=lambda item: -len(item[1])):
        text = (
            f"No trial passes {listed(names)}, and all fail alike: {brief(said[way]).rstrip('.')}. "
            "Check with `trialyard validate` that a right answer can pass."
        )
        yield Notice(kind="one_signature", text=text, tasks=tuple(names))


def _identical(tally: VerdictCounts) -> Iterator[Notice]:
    table, plan = tally.table, tally.table.plan
    real = table.agent.where(lambda name: not is_scripted(plan, name))
    tasks: defaultdict[str, list[str]] = defaultdict(list)
    for cell, rows in _cells(table).split(
        table.scored & real & (table.passed | table.failed) & ~np.isnan(table.transcript)
    ):
        if len(rows) > 1 and np.ptp(table.transcript[rows]) == 0:
            tasks[plan.cells[cell].agent].append(plan.cells[cell].task)
    for agent, names in tasks.items():
        text = (
            f"{agent} gave the same transcript in every repeat of {listed(names)}. "
            "The repeats may be one sample (a cache, or temperature 0), so pass^k says no more than pass^1."
        )
        yield Notice(kind="identical_transcripts", text=text, agent=agent, tasks=tuple(names))


def _uneven(tally: VerdictCounts) -> Iterator[Notice]:
    plan, fewest, most = tally.table.plan, int(tally.planned.min(initial=1 << 30)), int(tally.planned.max(initial=0))
    if plan.purpose == "import" and fewest < most:
        text = (
            f"Tasks have from {fewest:,} to {most:,} trials. "
            "If the harness left out those that broke, the scores may be too high: give them as rows with no verdict."
        )
        yield Notice(kind="uneven_trials", text=text)


def _lookalikes(tally: VerdictCounts) -> Iterator[Notice]:
    """One name, mistyped in a file, splits a task's repeats in two."""
    plan = tally.table.plan
    for what, names in (("Tasks", plan.task), ("Agents", plan.agent)) if plan.purpose == "import" else ():
        first: dict[str, str] = {}
        alike = [
            f"'{other}' and '{name}'"
            for name in names
            if (other := first.setdefault(unicodedata.normalize("NFKC", name).casefold().strip("*`.\0"), name)) != name
        ]
        if alike:
            text = f"{what} {listed(alike)} are counted apart. If they are one, spell them alike and import again."
            yield Notice(kind="lookalike_names", text=text)


def _saturated(tally: VerdictCounts) -> Iterator[Notice]:
    table, plan = tally.table, tally.table.plan
    real = table.scored & table.agent.where(lambda name: not is_scripted(plan, name))
    others = table.task.count(real & ~table.passed)
    passes = table.task.count(real & table.passed)
    tasks = [task for task, n in passes.items() if n >= 3 and not others[task] and plan.task[task].kind == "capability"]
    if tasks:
        text = (
            f"Every trial passes {counted(len(tasks), 'capability task')} ({listed(tasks)}). "
            "They no longer show progress; consider making them regression tasks."
        )
        yield Notice(kind="saturated", text=text, tasks=tuple(tasks))
