"""People's decisions on verified changes, and the answer that a deploy pipeline gets."""

import getpass
import hashlib
import tempfile
import time
from pathlib import Path
from typing import get_args

from ..contracts.errors import InputError
from ..contracts.plan import PlannedAgent
from ..contracts.policy import Verdict
from ..contracts.verifications import Choice, Clearance, Ruling, Verification
from ..store.archives import pack
from ..store.blobs import open_blobs
from ..store.verifications import Verifications
from .planning import read_agents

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


def verification(name: str | None = None, *, store: str | Path | None = None) -> tuple[Verification, list[Ruling]]:
    """A stored comparison, by default the newest, and the rulings on its change."""
    stored = Verifications(open_blobs(store))
    if not (found := [stored.get(name)] if name else stored.all()):
        raise InputError(f"there is no verification in {stored.blobs.url}; run `trialyard verify` first")
    return found[-1], stored.rulings(found[-1].change.identity)


def decide(name: str, choice: Choice, *, why: str, by: str | None = None, store: str | Path | None = None) -> Ruling:
    """Records a decision on a verification's change. Earlier ones are kept, and the last one counts."""
    stored = Verifications(open_blobs(store))
    found = stored.get(name)
    if choice not in get_args(Choice) or not why.strip():
        raise InputError("a decision is approve, reject or hold, and needs a reason")
    if choice == "approve" and found.verdict not in _APPROVABLE:
        raise InputError(f"{name} cannot be approved, as its verdict is {found.verdict}: {found.reason}")
    change = found.change.identity
    ruling = Ruling(verification=name, change=change, choice=choice, by=decider(by), why=why, created=time.time())
    stored.add_ruling(ruling)
    return ruling


def clearance(agent: str | Path, *, store: str | Path | None = None) -> Clearance:
    """Whether the agent, as its files are now, was verified, and its last verification stands approved."""
    stored = Verifications(open_blobs(store))
    (now,) = read_agents([agent], None)
    folder = Path(now.source).resolve().parent
    same_agent = [found for found in stored.all() if found.change.agent == agent_digest(now)]
    same = [found for found in same_agent if all(_is(folder / p, digest) for p, digest in found.change.tools.items())]
    if not same:
        differs = "".join(f" with this {path}" for found in same_agent[-1:] for path in found.change.tools)
        return Clearance(cleared=False, reason=f"{agent} has not been verified as it is now{differs}")
    name, ruling = same[-1].verification, (stored.rulings(same[-1].change.identity) or [None])[-1]
    cleared = bool(ruling and ruling.choice == "approve" and ruling.verification == name)
    if ruling and (cleared or ruling.choice != "approve"):
        done = {"approve": "approved", "reject": "rejected", "hold": "put on hold"}[ruling.choice]
        reason = f"{ruling.verification} was {done} by {ruling.by}: {ruling.why}"
    elif same[-1].verdict in _APPROVABLE:
        reason = f"{name} waits for a person's decision"
    else:
        reason = f"the verdict of {name} is {same[-1].verdict}: {same[-1].reason}"
    return Clearance(cleared=cleared, reason=reason, verification=name, ruling=ruling)


def _is(tools: Path, digest: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
        return tools.is_file() and pack({"tools.py": tools}, Path(scratch, "tools.tar")) == digest
