"""Stores a graded attempt: its evidence as the run keeps it, its masked trace, and last its record."""

import hashlib
import json
import mmap
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from ..contracts.evidence import Evidence, Message
from ..contracts.grade import Grade
from ..contracts.masking import MIN_CREDENTIAL_CHARS
from ..contracts.policy import Blame
from ..contracts.record import MAX_REASON_CHARS, Record
from ..store.redacting import hashed, redacted
from ..store.runs import Dossier, Run
from .guest.wire import FRAME_BYTES
from .spans import Trace, event
from .supplies import Supplies

_MAX_TOOL_ERRORS = 5


class Findings(NamedTuple):
    """An attempt as it was graded, before anything is masked."""

    record: Record
    evidence: Evidence
    grade: Grade
    trace: Trace
    changes: IO[bytes] | None


async def file_attempt(supplies: Supplies, findings: Findings) -> Record:
    """Returns the record once it is stored. Raises StoreError where the store stays down."""
    run = supplies.run
    with ExitStack() as stack:
        if findings.changes:
            stack.enter_context(findings.changes)
        parts: list[tuple[Record, Dossier, bytes, Path | bytes | None]] = []

        def store() -> Record:
            if not parts:  # in this thread too, as masking a long transcript is slow
                dossier = _as_kept(run, Dossier(evidence=findings.evidence, grade=findings.grade))
                record = _summary(run, findings, dossier)
                exact = findings.changes if run.plan.settings.keep == "exact" else None
                changes = exact and _without_credentials(exact, run.plan.credentials(), stack)
                parts.append((record, dossier, _finish(findings, record), changes))
            run.add_attempt(*parts[0])
            return parts[0][0]

        return await supplies.stored(store)


def _as_kept(run: Run, dossier: Dossier) -> Dossier:
    keep = run.plan.settings.keep
    if keep == "exact":
        held = dossier.model_dump_json() if run.plan.credentials() else ""
        leaked = any(json.dumps(value, ensure_ascii=False)[1:-1] in held for value in run.plan.credentials())
        return redacted(dossier, run.mask.without_credentials) if leaked else dossier
    dossier = redacted(dossier, run.mask if keep == "masked" else hashed)
    return dossier.model_copy(update={"evidence": dossier.evidence.model_copy(update={"kept": keep})})


def _summary(run: Run, findings: Findings, kept: Dossier) -> Record:
    evidence = kept.evidence
    outside = evidence.stop.rule.blame is Blame.INFRASTRUCTURE  # the cluster's words are kept whatever else is not
    cause = findings.evidence.cause if outside else evidence.cause
    failed = (call for call in evidence.calls if call.error and not call.injected)
    errors = dict.fromkeys(_line(run, f"{call.tool[:60]}: {call.result}", 160) for call in failed)
    said = [e.text if isinstance(e, Message) else (e.tool, e.arguments) for e in findings.evidence.transcript]
    return findings.record.graded(kept.grade, run.mask).model_copy(
        update={
            "cause": run.mask(cause[: 10 * MAX_REASON_CHARS])[:MAX_REASON_CHARS],
            "usage": evidence.usage,
            "phases": findings.trace.phases,
            "tool_errors": tuple(errors)[:_MAX_TOOL_ERRORS],
            "transcript_digest": hashlib.sha256(json.dumps(said).encode()).hexdigest()[:16] if said else None,
            "trace_id": findings.trace.id,
        }
    )


def _line(run: Run, text: str, chars: int) -> str:
    return run.mask(text[: 10 * chars].partition("\n")[0])[:chars]


def _finish(findings: Findings, record: Record) -> bytes:
    trace, place = findings.trace, record.place
    for check in findings.grade.checks:
        result = {"gen_ai.evaluation.name": check.name, "gen_ai.evaluation.score.label": check.verdict.value}
        event(
            trace.root, "gen_ai.evaluation.result", result | {"gen_ai.evaluation.explanation": trace.text(check.found)}
        )
    return trace.finish(
        {
            "trialyard.verdict": record.verdict.value,
            "trialyard.stop": record.stop.value,
            "trialyard.blame": record.blame and record.blame.value,
            "k8s.node.name": place.node if place.image else None,
            "container.image.name": place.image,
        }
    )


def _without_credentials(archive: IO[bytes], credentials: Iterable[str], stack: ExitStack) -> Path | bytes:
    """Each is overwritten in place with as many stars, which keeps the archive whole."""
    secrets = [value.encode() for value in credentials if len(value) >= MIN_CREDENTIAL_CHARS]
    small = archive.seek(0, 2) <= FRAME_BYTES
    archive.seek(0)
    if small:
        data = bytearray(archive.read())
        _overwrite(data, secrets)
        return bytes(data)
    file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="trialyard-"))  # noqa: SIM115
    shutil.copyfileobj(archive, file)
    file.flush()
    with mmap.mmap(file.fileno(), 0) as mapped:
        _overwrite(mapped, secrets)
    return Path(file.name)


def _overwrite(data: bytearray | mmap.mmap, secrets: list[bytes]) -> None:
    for secret in secrets:
        at = 0
        while (at := data.find(secret, at)) >= 0:
            data[at : at + len(secret)] = b"*" * len(secret)
            at += len(secret)
