"""All that the pins need from behind the public names. When a module moves, only this file changes."""

from trialyard.adapters.harbor.spec import HarborSpec
from trialyard.audit.models import Audit, Audited, Kept, Rules
from trialyard.audit.verify.models import ChangeDecision, Verification
from trialyard.cli.main import app
from trialyard.cluster.kubernetes.manifest import manifest
from trialyard.core.agent import AGENTS, MODEL_APIS, agent_class
from trialyard.core.check import CHECKS, read_check
from trialyard.core.grade import Grade
from trialyard.core.plan import AttemptRequest, Avoid, Plan, Rerun, TrialId
from trialyard.core.progress import Avoided, Cancellation, Heartbeat
from trialyard.core.record import Record
from trialyard.core.regrades import Regrade
from trialyard.core.reviews import Review
from trialyard.core.submission import Submission, SubmissionEnd
from trialyard.core.task import Script, Task
from trialyard.graders.probing import requested_probes, task_facts
from trialyard.loaders.snapshots import NamedSnapshot
from trialyard.report.gate.policy import GatePolicy
from trialyard.runner.protocol import task_protocol
from trialyard.runner.sandbox.backend import BackendContext
from trialyard.runner.sandbox.spec import sandbox_spec
from trialyard.store.runs import GradedEvidence
from trialyard.workflows.run import plan_run

APP = app
TYPED_FILES = {
    "task": Task,
    "solution": Script,
    "gate": GatePolicy,
    "audit-rules": Rules,
    **{f"agent-{kind}": agent_class(kind) for kind in (*MODEL_APIS.built_in_names(), *AGENTS.built_in_names())},
    **{f"check-{kind}": CHECKS.get(kind) for kind in CHECKS.built_in_names()},
}
STORED_FILES = {
    "plan": Plan,
    "source-harbor": HarborSpec,
    "record": Record,
    "evidence": GradedEvidence,
    "grade": Grade,
    "rerun": Rerun,
    "regrade": Regrade,
    "review": Review,
    "heartbeat": Heartbeat,
    "cancellation": Cancellation,
    "avoided": Avoided,
    "submission": Submission,
    "ending": SubmissionEnd,
    "snapshot": NamedSnapshot,
    "audit": Audit,
    "audited": Audited,
    "audited-conversation": Kept,
    "verification": Verification,
    "ruling": ChangeDecision,
}


def check_digests(check, task):
    """The digests of a check, given as a task file has it, and of the probes that it takes in that task."""
    parsed = read_check(check)
    taken = requested_probes(parsed, task_facts(Task.model_validate(task))).after
    return {"check": parsed.digest(), "probes": [probe.digest() for probe in taken]}


def pod_manifest(folder, settings, *, avoid_nodes=(), avoid_zones=(), spread=()):
    """The pod for the first trial of the one task in `folder`."""
    plan = plan_run(folder, ["noop"], None, settings=settings, run_id="pins").model_copy(update={"created": 0.0})
    (task,) = plan.tasks
    avoid = Avoid(nodes=avoid_nodes, zones=avoid_zones)
    ticket = AttemptRequest(id=TrialId(task.id, "noop", 1), driver="driver", avoid=avoid, spread=spread)
    spec = task_protocol(task.content, None).adjust(sandbox_spec(ticket, task.content.task, plan.settings))
    return manifest(BackendContext(plan=plan, driver="driver", worker="worker"), spec, "pod", "token-hash")
