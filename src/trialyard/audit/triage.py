"""The two stages that need no model: what a conversation is, and how bad."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from trialyard.audit.models import OTHER, SEVERITIES, AuditRule, Reason, Rules, Selector
from trialyard.core.base import nearest
from trialyard.core.check import Check, CheckContext
from trialyard.core.check_outcome import CheckOutcome
from trialyard.core.errors import InputError
from trialyard.core.evidence import Message
from trialyard.core.excerpts import excerpt
from trialyard.core.stops import Stop, Verdict
from trialyard.graders.matching import field_misses, fits, named
from trialyard.graders.trajectory import TrajectoryCheck
from trialyard.traces.conversation import Conversation, Gap

MAX_REASON_CHARS = 400

_CRASHED = "agent-error"
_BUILT_IN = {
    "ignored-error": ("severe", {"avoid": "ignored_errors"}),
    "unrecovered-error": ("low", {"recovers": "*", "by": "*"}),
    "unknown-tool": ("medium", {"avoid": "unknown_tools"}),
    "repeated-bad-arguments": ("medium", {"avoid": "repeated_bad_arguments"}),
    "redundant-call": ("low", {"avoid": "redundant_calls"}),
}
_NEEDS: dict[Gap, tuple[str, ...]] = {
    "text": ("said", "user", "answer", "ignored_errors"),
    "arguments": ("args", "redundant_calls"),
    "results": ("result", "redundant_calls"),
    "ending": ("ignored_errors",),
}
"""By what a trace may lack, the words of a check that reads it."""


class Triage:
    """The user's rules, then the built-in ones that they neither skip nor replace."""

    def __init__(self, rules: Rules) -> None:
        for name in set(rules.skip) - {*_BUILT_IN, _CRASHED}:
            raise InputError(f"skip: no built-in rule is named '{name}'; {nearest(name, [*_BUILT_IN, _CRASHED])}")
        self._given = rules
        self._left_out = {*rules.skip, *(rule.name for rule in rules.rules)}
        built_in = [{"name": name, "severity": level, "check": check} for name, (level, check) in _BUILT_IN.items()]
        kept = (rule for rule in map(AuditRule.model_validate, built_in) if rule.name not in self._left_out)
        self.rules = {rule.name: rule for rule in (*rules.rules, *kept)}
        self._reads = cache(self._gaps_that_matter)

    def is_internal(self, conversation: Conversation) -> bool:
        """Whether it is a test, and no customer's."""
        return _picked(self._given.internal, conversation)

    def type_of(self, conversation: Conversation) -> str:
        """The first type that picks it."""
        return next((name for name, picks in self._given.types.items() if _picked(picks, conversation)), OTHER)

    def reasons(self, conversation: Conversation, kind: str) -> list[Reason]:
        """The rules that it broke, worst first, and then those that could not be decided."""
        found = list[Reason]() if conversation.missing else self._reasons(conversation, kind)
        return sorted(found, key=lambda r: (r.verdict is not Verdict.FAIL, -SEVERITIES.index(r.severity)))

    def _reasons(self, conversation: Conversation, kind: str) -> Iterator[Reason]:
        evidence = conversation.evidence
        if evidence.stop is Stop.AGENT_ERROR and _CRASHED not in self._left_out:
            cause = excerpt(evidence.cause, MAX_REASON_CHARS)
            yield Reason(rule=_CRASHED, severity="medium", verdict=Verdict.FAIL, expected="no error", found=cause)
        for rule in self.rules.values():
            if (rule.type and kind not in rule.type) or (rule.when and not _picked(rule.when, conversation)):
                continue
            if (finding := self._find(rule, conversation)).verdict is not Verdict.PASS:
                call = re.match(r"(?:[a-z ]+:? )?call (\d+), ", finding.found) if rule.check else None
                at = evidence.calls[int(call[1]) - 1 :][:1] if call and isinstance(rule.check, TrajectoryCheck) else ()
                yield Reason(
                    rule=rule.name,
                    severity=rule.severity,
                    verdict=finding.verdict,
                    expected=excerpt(finding.expected, MAX_REASON_CHARS),
                    found=excerpt(finding.found, MAX_REASON_CHARS),
                    tool=at[0].tool if at else "",
                )

    def _find(self, rule: AuditRule, conversation: Conversation) -> CheckOutcome:
        """What was not recorded cannot fail a rule."""
        if rule.check is None:
            return CheckOutcome.violation(
                "no such conversation", f"the rule's `when` holds; answer: {conversation.evidence.answer}"
            )
        finding = grade(rule.check, conversation)
        if finding.verdict is Verdict.FAIL:
            for gap in conversation.gaps:
                if gap in self._reads(rule.name) or (gap == "ending" and not finding.proven):
                    return CheckOutcome.no_evidence(finding.expected, f"the trace lacks the {gap}")
            if "calls" in conversation.gaps and _more_calls_could_undo(rule.check, finding):
                return CheckOutcome.no_evidence(finding.expected, conversation.difference)
        elif "arguments" in conversation.gaps and _forbids_unrecorded_arguments(rule.check, conversation):
            return CheckOutcome.no_evidence(finding.expected, "the trace lacks the arguments")
        return finding

    def _gaps_that_matter(self, rule: str) -> set[Gap]:
        spelt = self.rules[rule].model_dump_json(include={"check"}, exclude_defaults=True)
        return {gap for gap, words in _NEEDS.items() if any(f'"{word}"' in spelt for word in words)}


def _more_calls_could_undo(check: Check, failure: CheckOutcome) -> bool:
    """Calls that were not read may be anywhere in the conversation, not only at its end."""
    return isinstance(check, TrajectoryCheck) and check.more_calls_could_undo(failure)


def _forbids_unrecorded_arguments(check: Check, conversation: Conversation) -> bool:
    unrecorded = (call for call in conversation.evidence.calls if not call.arguments and call.raw_arguments is None)
    return isinstance(check, TrajectoryCheck) and any(map(check.could_hide_violation, unrecorded))


def grade(check: Check, conversation: Conversation) -> CheckOutcome:
    """The outcome of a check that a rule may hold. Raises TimeoutError where its pattern cannot finish."""
    with_no_files = conversation.evidence.model_copy(update={"changes": ()})
    outcome = check.evaluate(CheckContext(evidence=with_no_files))
    assert isinstance(outcome, CheckOutcome), "a check that is allowed in audits is not async"
    return outcome


def _picked(selectors: Sequence[Selector], conversation: Conversation) -> bool:
    evidence = conversation.evidence

    def picks(selector: Selector) -> bool:
        spoken = (("user", selector.user), ("assistant", selector.said))
        messages = [event for event in evidence.transcript if isinstance(event, Message)]
        return (
            not any(field_misses(selector.attributes, dict(conversation.attributes)))
            and (not selector.called or any(named(call.tool, selector.called) for call in evidence.calls))
            and all(
                not match or any(m.role == role and fits(match, m.text) for m in messages) for role, match in spoken
            )
        )

    return any(map(picks, selectors))
