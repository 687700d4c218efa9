"""All that the pins need from behind the public names. When a module moves, only this file changes."""

from pydantic import TypeAdapter
from trialyard.api.running import plan_run
from trialyard.cli.main import app
from trialyard.cluster.kube.manifest import manifest
from trialyard.contracts.agent import AGENT_KINDS
from trialyard.contracts.audits import Audit, Audited, Kept, Rules
from trialyard.contracts.checks import KINDS, Check
from trialyard.contracts.gate import GatePolicy
from trialyard.contracts.grade import Grade
from trialyard.contracts.plan import Avoid, Plan, Rerun, Ticket, TrialId
from trialyard.contracts.progress import Avoided, Cancellation, Heartbeat
from trialyard.contracts.record import Record
from trialyard.contracts.regrades import Regrade
from trialyard.contracts.reviews import Review
from trialyard.contracts.submission import Ending, Submission
from trialyard.contracts.task import Script, Task
from trialyard.contracts.verifications import Ruling, Verification
from trialyard.graders.probing import probes
from trialyard.runner.host import Order
from trialyard.store.runs import Dossier
from trialyard.store.snapshots import NamedSnapshot

APP = app
TYPED_FILES = {
    "task": Task,
    "solution": Script,
    "gate": GatePolicy,
    "audit-rules": Rules,
    **{f"agent-{kind}": model for kind, model in AGENT_KINDS.items()},
    **{f"check-{kind}": model for kind, model in KINDS.items()},
}
STORED_FILES = {
    "plan": Plan,
    "record": Record,
    "evidence": Dossier,
    "grade": Grade,
    "rerun": Rerun,
    "regrade": Regrade,
    "review": Review,
    "heartbeat": Heartbeat,
    "cancellation": Cancellation,
    "avoided": Avoided,
    "submission": Submission,
    "ending": Ending,
    "snapshot": NamedSnapshot,
    "audit": Audit,
    "audited": Audited,
    "audited-conversation": Kept,
    "verification": Verification,
    "ruling": Ruling,
}


def check_digests(check, task):
    """The digests of a check, given as a task file has it, and of the probes that it takes in that task."""
    parsed = TypeAdapter(Check).validate_python(check)
    taken = probes(parsed, Task.model_validate(task))
    return {"check": parsed.digest(), "probes": [probe.digest() for probe in taken]}


def pod_manifest(folder, settings, *, avoid_nodes=(), avoid_zones=(), spread=()):
    """The pod for the first trial of the one task in `folder`."""
    plan = plan_run(folder, ["noop"], None, settings=settings, run_id="pins").model_copy(update={"created": 0.0})
    (task,) = plan.tasks
    avoid = Avoid(nodes=avoid_nodes, zones=avoid_zones)
    ticket = Ticket(id=TrialId(task.id, "noop", 1), driver="driver", avoid=avoid, spread=spread)
    return manifest(plan, Order(ticket, task.content.task, "token-hash"), "pod", "driver", "worker")
