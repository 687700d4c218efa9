"""People's decisions on verified changes, and the answer that a deploy pipeline gets."""

import getpass
import hashlib
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from trialyard.audit.verify.models import ChangeDecision, Choice, Clearance, Proposal, Verification
from trialyard.audit.verify.store import Verifications
from trialyard.core.errors import InputError
from trialyard.core.plan import PlannedAgent
from trialyard.core.stops import Verdict
from trialyard.store.archives import pack
from trialyard.store.blobs import Blobs, open_blobs
from trialyard.workflows.plan import read_agents

if TYPE_CHECKING:
    from trialyard.audit.verify.current import StandingVerifications

_APPROVABLE = (Verdict.PASS, Verdict.REVIEW)


def decider(by: str | None) -> str:
    """The name that was given, else the login's."""
    try:
        return (by or "").strip() or getpass.getuser()
    except (KeyError, OSError):
        raise InputError("say who is deciding, with --by") from None


def agent_digest(agent: PlannedAgent) -> str:
    """The same for two agents that differ only in their name and their folder."""
    assert agent.spec
    return hashlib.sha256(f"{agent.spec.model_copy(update={'name': ''}).digest()} {agent.code}".encode()).hexdigest()


def verifications(blobs: Blobs) -> "StandingVerifications":
    """A store's verifications, with the verdicts that now count."""
    from trialyard.audit.verify.current import StandingVerifications  # it loads scipy

    return StandingVerifications(blobs)


def verification(
    name: str | None = None, *, store: str | Path | None = None
) -> tuple[Verification, list[ChangeDecision]]:
    """A stored comparison as it now stands, by default the newest, and the rulings on it."""
    stored = verifications(open_blobs(store))
    found = [stored.get(name)] if name else stored.newest(1)
    if not found:
        raise InputError(f"there is no verification in {stored.blobs.url}; run `trialyard verify` first")
    return found[0], stored.rulings(found[0])


def decide(
    name: str, choice: Choice, *, why: str, by: str | None = None, store: str | Path | None = None
) -> ChangeDecision:
    """Records a decision on one verification. Earlier ones are kept, and the last one counts."""
    from trialyard.audit.verify.current import open_failure, still_failed

    stored = verifications(open_blobs(store))
    found = stored.get(name)
    if choice not in get_args(Choice) or not why.strip():
        raise InputError("a decision is approve, reject or hold, and needs a reason")
    if choice == "approve":
        if found.verdict not in _APPROVABLE:
            raise InputError(f"{name} cannot be approved, as its verdict is {found.verdict}: {found.reason}")
        if failure := open_failure(stored.of_change(found.change)):
            raise InputError(f"{name} cannot be approved, as {still_failed(failure)}")
    change = found.change.identity
    ruling = ChangeDecision(
        verification=name, change=change, choice=choice, by=decider(by), why=why, created=time.time()
    )
    stored.add_ruling(ruling)
    return ruling


def superseded_by(name: str, *, store: str | Path | None = None) -> str | None:
    """The last verification of the same change, where that is another. `clearance` reads the decisions on it alone."""
    stored = Verifications(open_blobs(store))
    change = stored.get(name).change.identity
    last = [found.verification for found in stored.all() if found.change.identity == change][-1]
    return None if last == name else last


def clearance(agent: str | Path, *, store: str | Path | None = None) -> Clearance:
    """Whether the agent, as its files are now, has no failure open, and its last verification stands approved."""
    from trialyard.audit.verify.current import open_failure, still_failed

    stored = verifications(open_blobs(store))
    (now,) = read_agents([agent], None)
    folder, digest = Path(now.source).resolve().parent, agent_digest(now)

    def has_these_tools(change: Proposal) -> bool:
        return all(_is(folder / path, tools) for path, tools in change.tools.items())

    same_agent = stored.matching(lambda change: change.agent == digest)
    same = [found for found in same_agent if has_these_tools(found.change)]
    if not same:
        differs = "".join(f" with this {path}" for found in same_agent[-1:] for path in found.change.tools)
        return Clearance(cleared=False, reason=f"{agent} has not been verified as it is now{differs}")
    last = stored.get(same[-1].verification)
    name, rulings = last.verification, stored.rulings(last)
    ruling = rulings[-1] if rulings else None
    cleared = False
    if ruling and ruling.choice != "approve":
        done = "rejected" if ruling.choice == "reject" else "put on hold"
        reason = f"{name} was {done} by {ruling.by}: {ruling.why}"
    elif last.verdict not in _APPROVABLE:
        reason = f"the verdict of {name} is {last.verdict}: {last.reason}"
    elif failure := open_failure(same):
        reason = still_failed(failure)
    elif ruling:
        cleared, reason = True, f"{name} was approved by {ruling.by}: {ruling.why}"
    else:
        reason = f"{name} waits for a person's decision"
    return Clearance(cleared=cleared, reason=reason, verification=name, ruling=ruling)


def _is(tools: Path, digest: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
        return tools.is_file() and pack({"tools.py": tools}, Path(scratch, "tools.tar")) == digest
