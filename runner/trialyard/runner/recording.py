"""Stores a graded attempt: its evidence as the run keeps it, its masked trace, and last its record."""

import hashlib
import json
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from trialyard.core.evidence import Evidence, Message
from trialyard.core.grade import Grade
from trialyard.core.record import MAX_REASON_CHARS, Record
from trialyard.core.stops import Blame
from trialyard.runner.resources import RunResources
from trialyard.runner.scrubbing import ScrubbedArchive, scrub_archive
from trialyard.runner.tracing import Trace, event
from trialyard.runner.unstored import violations_kept
from trialyard.store.redaction import hashed, redacted
from trialyard.store.runs import GradedEvidence, Run

_MAX_TOOL_ERRORS = 5


class GradedAttempt(NamedTuple):
    """An attempt as it was graded, before anything is masked."""

    record: Record
    evidence: Evidence
    grade: Grade
    trace: Trace
    changes: IO[bytes] | None


async def save_attempt(supplies: RunResources, findings: GradedAttempt) -> Record:
    """Returns the record once it is stored. Raises StoreError where the store stays down."""
    run = supplies.run
    with ExitStack() as stack:
        if findings.changes:
            stack.enter_context(findings.changes)
        parts: list[tuple[Record, GradedEvidence, bytes, Path | bytes | None]] = []

        def store() -> Record:
            if not parts:  # in this thread too, as masking a long transcript is slow
                changes = None
                if findings.changes and run.plan.settings.keep == "exact":
                    changes = scrub_archive(findings.changes, run.mask, stack)
                dossier = _as_kept(run, GradedEvidence(evidence=findings.evidence, grade=findings.grade), changes)
                record = _summary(run, findings, dossier)
                parts.append((record, dossier, _finish(findings, record), changes.content if changes else None))
            run.add_attempt(*parts[0])
            return parts[0][0]

        async with violations_kept(run, findings.record, findings.grade):
            return await supplies.stored(store)


def _as_kept(run: Run, dossier: GradedEvidence, changes: ScrubbedArchive | None) -> GradedEvidence:
    keep, mask = run.plan.settings.keep, run.mask
    if keep == "hashes":  # checks on the path go by the tools' names
        dossier = redacted(dossier, hashed, tool_names=mask)
    elif keep == "masked":
        dossier = redacted(dossier, mask)
    elif mask.credential_spellings:
        dossier = redacted(dossier, mask.without_credentials)
    evidence = dossier.evidence.model_copy(update={"kept": keep})
    return GradedEvidence(evidence=evidence, grade=dossier.grade, files_scrubbed=bool(changes and changes.was_changed))


def _summary(run: Run, findings: GradedAttempt, kept: GradedEvidence) -> Record:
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


def _finish(findings: GradedAttempt, record: Record) -> bytes:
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
