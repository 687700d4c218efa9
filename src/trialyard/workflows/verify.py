"""Runs an agent before and after a change, on the task that it should fix and on those that it could break."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from trialyard.audit.verify.models import Proposal, Verification
from trialyard.core.errors import InputError
from trialyard.core.plan import PlannedAgent, PlannedTask
from trialyard.core.progress import Progress
from trialyard.core.settings import Settings
from trialyard.graders.outcome import excerpt
from trialyard.loaders.agent_file import agent_files, read_agent_file
from trialyard.store.archives import pack, put_archive
from trialyard.store.blobs import Blobs, open_blobs
from trialyard.store.runs import Run
from trialyard.workflows.approve import agent_digest, verifications
from trialyard.workflows.notify import announce_verification
from trialyard.workflows.plan import make_plan, read_agents, read_tasks
from trialyard.workflows.run import check_models

MAX_DIFF_CHARS = 20_000


class _Change(NamedTuple):
    proposal: Proposal
    agent: PlannedAgent
    tasks: Sequence[PlannedTask]
    notes: Sequence[str] = ()


def verify(
    task: str | Path,
    agent: str | Path,
    change: str | Path,
    *,
    suites: Sequence[str | Path] = (),
    run_id: str | None = None,
    settings: Settings | None = None,
    store: str | Path | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Verification:
    """`change` is a new agent file, or a `.patch` or `.diff` to the agent's files or to the tasks' tools.

    Neighbours are looked for in `suites`, or else beside the task. No file of the user's is changed.
    A change that failed before is given as failed, unless this verification passes and covers the same tasks.
    """
    from trialyard.audit.verify.compare import AFTER, BEFORE, compare
    from trialyard.audit.verify.neighbours import choose
    from trialyard.cluster.driver import drive

    blobs, settings = open_blobs(store), settings or Settings()
    chosen, roles, left_out = choose(task, suites)
    tasks = [t for t in read_tasks(dict.fromkeys(files.folder for files in chosen), blobs) if t.id in roles]
    (before,) = read_agents([agent], blobs)
    if Path(change).suffix.lower() in (".patch", ".diff"):
        tools = {files.task.id: Path(os.path.abspath(files.tools)) for files in chosen if files.tools}
        changed = _patched(Path(change), before, tasks, tools, blobs)
    else:
        (after,) = read_agents([change], blobs)
        changed = _Change(Proposal(source=str(change), agent=agent_digest(after)), after, tasks)
    if changed.proposal.agent == agent_digest(before) and not changed.proposal.tools:
        raise InputError(f"{change} changes nothing in the agent or its tools")
    old, new = _named(before, BEFORE), _named(changed.agent, AFTER)
    name = run_id or make_plan(None, tasks, [old], settings).run.replace("run", "verify", 1)
    # One run interleaves the two sides. Only changed tools need a second, since a run has one version of each task.
    sides = [(name, tasks, [old]), (f"{name}.after", changed.tasks, [new])] if changed.proposal.tools else []
    plans = [make_plan(*side, settings) for side in sides or [(name, tasks, [old, new])]]
    for plan in plans:
        check_models(plan)
    runs = [Run.create(blobs, plan) for plan in plans]
    for run in runs:
        drive(run, on_progress)
    verification = compare(name, changed.proposal, runs[0], runs[-1], roles, [*left_out, *changed.notes])
    verifications(blobs).add(verification)
    standing = verifications(blobs).get(name)
    announce_verification(standing)
    return standing


def _named(agent: PlannedAgent, name: str) -> PlannedAgent:
    spec = agent.spec and agent.spec.model_copy(update={"name": name})
    return PlannedAgent(name=name, spec=spec, code=agent.code)


def _made_of(agent_file: Path) -> set[Path]:
    return {
        agent_file,
        *(Path(os.path.abspath(p)) for p in agent_files(read_agent_file(agent_file), agent_file.parent)[1].values()),
    }


def _patched(
    patch: Path, before: PlannedAgent, tasks: Sequence[PlannedTask], tools: dict[str, Path], blobs: Blobs
) -> _Change:
    """Of a task only the tools are taken from the patch, so it cannot pass by weakening a check."""
    from trialyard.audit.verify.patch import Patched

    if not os.path.isfile(before.source) or not patch.is_file():
        raise InputError("a patch needs an agent file to apply to" if patch.is_file() else f"{patch} is not a file")
    file, tools = Path(before.source).resolve(), {task: path.resolve() for task, path in tools.items()}
    known = {*_made_of(file), *tools.values()}
    with tempfile.TemporaryDirectory(prefix="trialyard-") as name:
        scratch = Path(name).resolve()
        tree = Patched(patch.absolute(), file, known, scratch / "tree")
        (after,) = read_agents([tree.at(file)], blobs)
        digests: dict[Path, str] = {}
        for path in tree.touched.intersection(tools.values()):
            digests[path] = pack({"tools.py": tree.at(path)}, scratch / "tools.tar")
            put_archive(blobs, scratch / "tools.tar", digests[path])
        used = _made_of(tree.at(file))
        unused = sorted(os.path.relpath(path) for path in tree.touched - known if tree.at(path) not in used)

    def with_tools(task: PlannedTask) -> PlannedTask:
        if not task.content or tools.get(task.id) not in digests:
            return task
        content = task.content.model_copy(update={"tools": digests[tools[task.id]]})
        return task.model_copy(update={"content": content})

    proposal = Proposal(
        source=str(patch),
        agent=agent_digest(after),
        tools={os.path.relpath(path, file.parent): digest for path, digest in digests.items()},
        diff=excerpt(patch.read_text("utf-8", "replace"), MAX_DIFF_CHARS),
    )
    notes = [f"The patch's changes to {', '.join(unused)}: they were not run, and no approval covers them."]
    return _Change(proposal, after, [*map(with_tools, tasks)], notes if unused else ())
