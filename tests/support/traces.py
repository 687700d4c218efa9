"""Invented conversations in other programs' formats, and an audit of them that gives back all that it read."""

import json
from typing import NamedTuple

from support.attempts import write

from trialyard.audit.store import StoredAudit
from trialyard.store.blobs import open_blobs
from trialyard.workflows import audit as auditing

NO_REFUNDS = {"rules": {"name": "no-refunds", "severity": "severe", "check": {"never": "refund"}}}


class Read(NamedTuple):
    audit: object
    rows: list
    conversations: list

    @property
    def calls(self):
        """The only conversation's calls, as (tool, arguments, result)."""
        (conversation,) = self.conversations
        return [(call.tool, call.arguments, call.result) for call in conversation.evidence.calls]

    @property
    def causes(self):
        return [bad.cause for bad in self.audit.unreadable]


def audited(folder, files, rules=NO_REFUNDS, only=""):
    """Adds the files to FOLDER/traces and audits it, or one file in it. A list in a .jsonl file is its lines."""
    traces = folder / "traces"
    traces.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if name.endswith(".jsonl") and isinstance(content, list):
            content = "".join(json.dumps(line) + "\n" for line in content)
        elif not isinstance(content, str | bytes):
            content = json.dumps(content)
        (traces / name).parent.mkdir(parents=True, exist_ok=True)
        (traces / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    write(folder, {"rules.yaml": rules})
    done = auditing.audit(traces / only, rules=folder / "rules.yaml", store=folder / "store")
    stored = StoredAudit(open_blobs(folder / "store"), done.audit)
    rows = list(stored.conversations())
    return Read(done, rows, [stored.kept(row).conversation for row in rows])


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(*calls):
    """An assistant's message with calls, each (id, tool, arguments)."""
    listed = [
        {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        for call_id, tool, arguments in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def told(call_id, result):
    return {"role": "tool", "tool_call_id": call_id, "content": result}
