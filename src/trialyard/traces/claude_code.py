"""Reads Claude Code's session files, and what it prints with `--output-format stream-json`. Each line is an entry."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence

from trialyard.core.evidence import Message, Usage
from trialyard.core.json import Json, first, mapping, moment, number, text
from trialyard.traces.calls import Call, Part
from trialyard.traces.conversation import Conversation, short_values
from trialyard.traces.messages import read_parts
from trialyard.traces.transcript import Transcript

_SPEAKERS = ("user", "assistant")
_SESSION_KEYS = ("sessionId", "session_id")
_ENTRY_KEYS = ("parentUuid", "isSidechain", "parent_tool_use_id", "sessionId")
_BOOKKEEPING_KEYS = ("sessionId", "leafUuid", "messageId", "agentId")
_NOT_TYPED_BY_THE_USER = ("isMeta", "isCompactSummary", "isApiErrorMessage", "isSynthetic")
_INJECTED = ("<local-command-", "<bash-stdout>", "<bash-stderr>", "<task-notification>")
_INPUT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def is_claude_code(entry: Json) -> bool:
    """Whether it is an entry that holds a message."""
    has_message = entry.get("type") in _SPEAKERS and isinstance(entry.get("message"), dict)
    return has_message and any(key in entry for key in _ENTRY_KEYS)


def is_claude_code_bookkeeping(entry: Json) -> bool:
    """Whether it is an entry with no part of the conversation, such as a title, a hook's progress or a backup."""
    kind = entry.get("type")
    if not isinstance(kind, str) or kind in _SPEAKERS:
        return False
    if "content" in entry and kind not in ("system", "queue-operation"):
        return False
    return any(key in entry for key in _BOOKKEEPING_KEYS) or ("session_id" in entry and "uuid" in entry)


def session_of(entry: Json) -> str:
    """The session's id, which the entries of its subagents have too."""
    return text(first(entry, *_SESSION_KEYS))


def read_claude_code(*lines: Json) -> Conversation:
    """One session. Its subagents' calls are among its own, but not their words, which the user never saw."""
    entries = list({text(entry.get("uuid")) or place: entry for place, entry in enumerate(lines)}.values())
    main = [entry for entry in entries if not _is_subagent(entry)]
    subagents = sorted((entry for entry in entries if _is_subagent(entry)), key=_time)
    ordered = list(heapq.merge(main, subagents, key=_time)) if all(map(_time, entries)) else entries
    parts: list[Part] = []
    subagent_calls: Counter[str] = Counter()
    asked: set[tuple[str, str]] = set()
    for entry in ordered:
        reply_id = text(mapping(entry.get("message")).get("id"))
        for part in _parts(entry):
            if isinstance(part, Call):
                if reply_id and part.id and (reply_id, part.id) in asked:
                    continue  # a reply that is streamed may be written again as it grows
                asked.add((reply_id, part.id))
                if _is_subagent(entry):
                    subagent_calls[text(entry.get("agentId"))] += 1
            parts.append(part)
    transcript = Transcript()
    transcript.add(parts)
    opening = (main or ordered)[0]
    read = transcript.conversation(
        _usage(ordered),
        conversation_id=session_of(opening),
        started=_time(opening) or None,
        attributes=short_values({key: opening.get(key) for key in ("cwd", "gitBranch", "version", "entrypoint")}),
    )
    stated = len(read.evidence.calls) + _unread_calls(entries, subagent_calls)
    return read.with_stated_calls(stated, "the others are a subagent's, whose file is not among those audited")


def _is_subagent(entry: Json) -> bool:
    return entry.get("isSidechain") is True or bool(entry.get("parent_tool_use_id"))


def _time(entry: Json) -> float:
    return moment(entry.get("timestamp")) or 0


def _parts(entry: Json) -> Iterator[Part]:
    is_injected = any(entry.get(key) is True for key in _NOT_TYPED_BY_THE_USER)
    for part in read_parts([entry.get("message")], text(entry.get("type"))):
        if not isinstance(part, Message):
            yield part
        elif _is_subagent(entry):
            continue
        elif is_injected or (part.role == "user" and part.text.startswith(_INJECTED)):
            yield Message(role="system", text=part.text)
        else:
            yield part


def _unread_calls(entries: Sequence[Json], read: Counter[str]) -> int:
    """A subagent's result states how many calls it made. Older versions do not say whose each entry is."""
    stated: Counter[str] = Counter()
    for entry in entries:
        result = mapping(first(entry, "toolUseResult", "tool_use_result"))
        stated[text(result.get("agentId"))] += int(number(result.get("totalToolUseCount")) or 0)
    unread = sum(max(count - read[agent], 0) for agent, count in stated.items() if agent)
    return max(unread + stated[""] - read[""], 0)


def _usage(entries: Sequence[Json]) -> Usage:
    """Each block of a reply is an entry that repeats the reply's usage, and the last has the final count."""
    messages = [mapping(entry.get("message")) for entry in entries]
    by_reply = {text(m.get("id")) or place: mapping(m["usage"]) for place, m in enumerate(messages) if m.get("usage")}
    if not by_reply:
        return Usage()
    sent = sum(number(usage.get(key)) or 0 for usage in by_reply.values() for key in _INPUT_TOKENS)
    received = sum(number(usage.get("output_tokens")) or 0 for usage in by_reply.values())
    return Usage(input_tokens=int(sent), output_tokens=int(received), model_calls=len(by_reply))
