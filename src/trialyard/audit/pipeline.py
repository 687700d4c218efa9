"""One audit, from files to stored findings."""

import asyncio
import hashlib
import secrets
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trialyard.audit.join import Joiner
from trialyard.audit.models import (
    SEVERITIES,
    Audit,
    Audited,
    AuditFault,
    Difference,
    Kept,
    Reason,
    Rules,
    Severity,
    Unreadable,
)
from trialyard.audit.store import StoredAudit
from trialyard.audit.triage import Triage
from trialyard.core.errors import InputError
from trialyard.core.masking import Mask
from trialyard.core.stops import Verdict
from trialyard.store.blobs import Blobs
from trialyard.traces.conversation import Conversation

if TYPE_CHECKING:
    from trialyard.audit.analysis import Analyst

_BATCH_CHARS = 1 << 20
_LISTED_FINDINGS = 5
_LISTED_DIFFERENCES = 100


def run_audit(
    sources: Sequence[str | Path],
    rules: Rules,
    blobs: Blobs,
    *,
    analyst: "Analyst | None",
    budget: int,
    everything: bool,
) -> StoredAudit:
    """Audits the conversations that no audit with these rules has seen, and stores what it finds.

    What was seen is remembered last, so an audit that dies loses nothing.
    """
    stored = StoredAudit(blobs, f"audit-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(1)}")
    writer = _AuditWriter(stored, rules, max(budget, _LISTED_FINDINGS))
    seen_key = f"private/audits/seen/{rules.digest()[:16]}.sqlite"
    with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
        seen = Path(scratch, "seen.sqlite")
        with suppress(KeyError):
            blobs.download(seen_key, seen)
        try:
            with closing(Joiner(Path(scratch), seen, everything=everything)) as joiner:
                joiner.read(sources)
                for name, conversation in joiner.conversations():
                    writer.add(name, conversation, joiner)
        except sqlite3.DatabaseError as error:
            hint = f"make room in {tempfile.gettempdir()}, or delete {blobs.url}/{seen_key} if it is damaged"
            raise InputError(f"the audit's index failed: {error}; {hint}") from None
        summary = writer.summary(joiner)
        if analyst:
            severe = ((row, stored.kept(row).conversation.evidence) for row in writer.severe()[:budget])
            analyses = tuple(asyncio.run(analyst.analyse(severe, writer.mask)))
            read_by = {"model": analyst.endpoint.model, "tokens": analyst.tokens, "analyses": analyses}
            summary = summary.model_copy(update=read_by)
        stored.finish(summary)
        blobs.put(seen_key, seen)
    return stored


def _what_is_missing(conversation: Conversation, undecided: Sequence[Reason]) -> str:
    """Why the conversation cannot be said to have passed, if it cannot."""
    if conversation.missing:
        return conversation.missing
    if not conversation.evidence.calls_seen:
        return "its tool calls are hidden: they are only text, or were not recorded"
    if "calls" in conversation.gaps:
        return conversation.difference
    if undecided:
        return undecided[0].found
    return next((f"the trace lacks the {gap}" for gap in conversation.gaps if gap in ("text", "ending")), "")


class _FaultKey(NamedTuple):
    rule: str
    type: str
    tool: str


class _AuditWriter:
    """Stores conversations as they come, and holds only counts and the first few findings of each fault."""

    def __init__(self, stored: StoredAudit, rules: Rules, examples: int) -> None:
        self._stored = stored
        self._rules = rules
        self._examples = examples
        self._triage = Triage(rules)
        self.mask = Mask(rules.mask)
        self._counts: Counter[str] = Counter()
        self._severities: Counter[Severity] = Counter(dict.fromkeys(reversed(SEVERITIES), 0))
        self._types: Counter[str] = Counter()
        self._repeats: Counter[_FaultKey] = Counter()
        self._firsts: dict[_FaultKey, list[Audited]] = {}
        self._differences: list[Difference] = []
        self._rows: list[str] = []
        self._kept: list[str] = []
        self._batch = 0
        self._chars = 0

    def add(self, name: str, conversation: Conversation, joiner: Joiner) -> None:
        try:
            content = conversation.model_dump_json(exclude={"source", "difference"})
            Conversation.model_validate_json(content)  # what is nested too deeply to read back must not be stored
            finding = hashlib.sha256(f"{name} {content}".encode()).hexdigest()[:12]
            if not joiner.is_new(finding):
                self._counts["seen_before"] += 1
            elif self._triage.is_internal(conversation):
                self._counts["internal"] += 1
            else:
                self._record(self._audit(finding, conversation), conversation)
        except (ValueError, TimeoutError) as error:
            cause = "a rule's pattern cannot finish on it" if isinstance(error, TimeoutError) else "nested too deeply"
            joiner.refuse(conversation.source, f"{conversation.id}: {cause}")

    def _audit(self, finding: str, conversation: Conversation) -> Audited:
        mask = self.mask
        kind = self._triage.type_of(conversation)
        reasons = self._triage.reasons(conversation, kind)
        broken = [reason for reason in reasons if reason.verdict is Verdict.FAIL]
        missing = _what_is_missing(conversation, [reason for reason in reasons if reason not in broken])
        verdict = Verdict.UNDETERMINED if missing else Verdict.PASS
        if broken:
            verdict = Verdict.FAIL
        return Audited(
            finding=finding,
            id=mask(conversation.id),
            source=conversation.source,
            started=conversation.started,
            type=kind,
            verdict=verdict,
            severity=broken[0].severity if broken else "low",
            reasons=tuple(r.model_copy(update={"expected": mask(r.expected), "found": mask(r.found)}) for r in reasons),
            missing=mask(missing),
            tool_calls=tuple(call.tool for call in conversation.evidence.calls),
            batch=self._batch,
        )

    def _record(self, row: Audited, conversation: Conversation) -> None:
        broken = [reason for reason in row.reasons if reason.verdict is Verdict.FAIL]
        rules = (self._triage.rules.get(reason.rule) for reason in broken)
        checks = tuple(rule.check.model_copy(update={"name": rule.name}) for rule in rules if rule and rule.check)
        self._kept.append(Kept(finding=row.finding, conversation=conversation, checks=checks).model_dump_json())
        self._rows.append(row.model_dump_json())
        self._chars += len(self._kept[-1])
        if self._chars > _BATCH_CHARS:
            self._flush()
        self._counts.update(audited=1, missing_evidence=int(row.verdict is Verdict.UNDETERMINED))
        self._counts["tool_calls"] += len(row.tool_calls)
        self._counts["hidden_calls"] += int(not conversation.evidence.calls_seen)
        if conversation.difference:
            self._counts["differing"] += 1
            if len(self._differences) < _LISTED_DIFFERENCES:
                self._differences.append(
                    Difference(file=row.source, id=row.id, cause=self.mask(conversation.difference))
                )
        self._severities[row.severity] += 1
        self._types[row.type] += 1
        for reason in broken:
            key = _FaultKey(reason.rule, row.type, reason.tool)
            most_kept = self._examples if reason.severity == "severe" else _LISTED_FINDINGS
            self._repeats[key] += 1
            if self._repeats[key] <= most_kept:
                self._firsts.setdefault(key, []).append(row)

    def _flush(self) -> None:
        if self._rows:
            self._stored.add_batch(self._batch, self._rows, self._kept)
            self._rows = []
            self._kept = []
            self._chars = 0
            self._batch += 1

    def _faults(self) -> Iterator[AuditFault]:
        for key, count in self._repeats.most_common():
            rows = self._firsts[key]
            reason = next(reason for reason in rows[0].reasons if reason.rule == key.rule)
            findings = tuple(row.finding for row in rows[:_LISTED_FINDINGS])
            yield AuditFault(type=key.type, reason=reason, count=count, findings=findings)

    def severe(self) -> list[Audited]:
        """One of each fault before a second of any, so that a budget is not spent on repeats."""
        faults = (self._firsts[key] for key, _ in self._repeats.most_common())
        rows = (row for turn in zip_longest(*faults) for row in turn if row and row.severity == "severe")
        return list({row.finding: row for row in rows}.values())

    def summary(self, joiner: Joiner) -> Audit:
        self._flush()
        has_read = any(self._counts[kind] for kind in ("audited", "internal", "seen_before"))
        # Beside files that were audited earlier, one that was already bad then does not fail every later audit.
        has_failed = (
            joiner.has_new_problem if joiner.unchanged_files else bool(joiner.unreadable or joiner.other_traces)
        )
        return Audit(
            audit=self._stored.id,
            created=time.time(),
            audited=self._counts["audited"],
            internal=self._counts["internal"],
            seen_before=self._counts["seen_before"],
            missing_evidence=self._counts["missing_evidence"],
            unchanged_files=joiner.unchanged_files,
            other_traces=joiner.other_traces,
            severities=self._severities,
            types=dict(self._types.most_common()),
            faults=tuple(sorted(self._faults(), key=lambda fault: -SEVERITIES.index(fault.reason.severity))),
            unreadable=tuple(Unreadable(file=bad.file, cause=self.mask(bad.cause)) for bad in joiner.unreadable),
            read_nothing=has_failed and not has_read,
            tool_calls=self._counts["tool_calls"],
            hidden_calls=self._counts["hidden_calls"],
            differing=self._counts["differing"],
            differences=tuple(self._differences),
            mask=self._rules.mask,
        )
