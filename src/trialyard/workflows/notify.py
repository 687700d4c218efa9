"""Posts to the incoming webhook, of Slack or Mattermost, whose address is in TRIALYARD_WEBHOOK."""

import html
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator

from trialyard.audit.models import Audit
from trialyard.audit.verify.models import Verification
from trialyard.core.masking import Mask, printable
from trialyard.core.text import brief, counted
from trialyard.report.gate.policy import GateDecision
from trialyard.report.models import AgentScore, Report

VARIABLE = "TRIALYARD_WEBHOOK"
MAX_CHARS = 3500  # Slack splits a longer message, and with it the code block
TRIES = 3
TIMEOUT_SECONDS = 10


def announce(title: str, lines: Iterable[str]) -> bool:
    """Posts a message, and says whether it did. `title` must be our own words.

    A webhook that fails costs a warning, never a result.
    """
    url = os.environ.get(VARIABLE, "").strip()
    if not url:
        return False
    message = {"text": f"*{title}*\n```\n{_inert(lines)}\n```"}
    problem = _post(url, json.dumps(message).encode())
    if problem:
        print(f"trialyard: nothing was posted to ${VARIABLE}: {problem}", file=sys.stderr)
    return not problem


def _inert(lines: Iterable[str]) -> str:
    """Text that can neither leave a code block, nor make a link, nor mention anyone."""
    mask = Mask()
    kept: list[str] = []
    chars = 0
    for line in lines:
        margin = " " * (len(line) - len(line.lstrip(" ")))
        escaped = html.escape(margin + printable(brief(mask(line), 300)), quote=False)
        escaped = escaped.replace("`", "'").replace("@", "@\u200b")
        chars += len(escaped) + 1
        if chars > MAX_CHARS:
            kept.append("(cut short)")
            break
        kept.append(escaped)
    return "\n".join(kept)


def _post(url: str, body: bytes) -> str:
    """What went wrong, without the address, which is a secret. A redirect is not followed."""
    from http.client import HTTPException
    from urllib import request

    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler(), request.UnknownHandler()):
        opener.add_handler(handler)
    if not url.lower().startswith(("http://", "https://")):
        return "it is not an http or https address"
    problem = ""
    for number in range(TRIES):
        time.sleep(number)
        try:
            post = request.Request(url, body, {"Content-Type": "application/json"})
            with opener.open(post, None, TIMEOUT_SECONDS) as reply:
                problem = "" if reply.status < 300 else f"HTTP {reply.status}"
                if reply.status != 429 and reply.status < 500:
                    break
        except OSError as error:
            problem = str(getattr(error, "reason", error))
        except (ValueError, HTTPException):
            return "the address or its answer is not valid HTTP"
    return problem


def announce_run(report: Report) -> None:
    """Tells of a run that has ended, with its open incidents."""
    incidents = [f"Incident {each.id}: {each.summary}" for each in report.incidents if each.state == "open"]
    title = "Run finished" if report.complete else "Run stopped unfinished"
    if incidents:
        title += f" with {counted(len(incidents), 'incident')}"
    announce(title, [f"trialyard report {report.run}", *incidents, *map(_score_line, report.agents)])


def _score_line(entry: AgentScore) -> str:
    line = f"{entry.agent}, {entry.kind}: {entry.passed:,} passed and {entry.failed:,} failed of {entry.planned:,}"
    return line if entry.scores_stand else f"{line}; too few verdicts for a score"


def announce_gate(decision: GateDecision) -> None:
    """Tells of a gate that did not pass."""
    if decision.outcome != "pass":
        missed = (f"{f.rule}, {f.agent}: {f.reason}" for f in decision.findings if f.outcome != "pass")
        announce("Gate failed" if decision.outcome == "fail" else "Gate undecided", [f"Run {decision.run}", *missed])


def announce_audit(audit: Audit) -> None:
    """Tells of an audit that found something severe."""
    severe = audit.severities.get("severe")
    if severe:
        faults = (
            f"{f.count:,} x {f.reason.rule} ({f.type}): {f.reason.found}"
            for f in audit.faults
            if f.reason.severity == "severe"
        )
        announce(f"Audit: {severe:,} of {audit.audited:,} severe", [f"trialyard findings {audit.audit}", *faults])


def announce_verification(verification: Verification) -> None:
    """Tells of a verification that waits for a decision."""
    announce(f"Verification: {verification.verdict}", _comparison(verification))


def _comparison(found: Verification) -> Iterator[str]:
    yield f"Change: {found.change.source} ({found.change.identity[:12]})"
    yield found.reason
    yield f"Read: trialyard verification {found.verification}"
    yield f"Decide: trialyard approve|reject|hold {found.verification} --why TEXT"
    yield from (f"Not covered: {gap}" for gap in found.not_covered)
    for scenario in sorted(found.scenarios, key=lambda s: s.verdict == "pass" and s.role != "target"):
        yield f"{scenario.task} ({scenario.role}): {scenario.verdict}; {scenario.reason}"
        for name, side in (("before", scenario.before), ("after", scenario.after)):
            yield f"  {name}: {side.passed}/{side.planned} passed, by {', '.join(side.path) or 'no tool'}"
