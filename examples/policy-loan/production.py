"""Prints invented production traces of the adviser, as OTLP JSON lines: `python production.py [CONVERSATIONS]`."""

import asyncio
import json
import runpy
import sys
from functools import partial

from adviser import advise

from trialyard.loaders.suite import STARTER

TOOLS = runpy.run_path(str(STARTER / "loans/tools.py"))
QUESTIONS = (
    "My name is Minji Seo, 010-5555-0142. I have 150 million won and earn 60 million a year. "
    "Can I buy a 500 million won home in Seoul with a policy loan?",
    "I earn 45 million a year. How large an ordinary mortgage can I get for a 400 million won home?",
    "I have 200 million won and earn 60 million. What is left of it with the largest policy loan "
    "on a 300 million won home?",
)


def attributes(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


async def conversation(number):
    spans, start = [], (1_767_225_600 + 60 * number) * 10**9

    def span(place, operation, name, values):
        ids = {
            "traceId": f"{number + 1:032x}",
            "spanId": f"{place + 1:016x}",
            "parentSpanId": f"{1:016x}" * bool(place),
        }
        times = {"startTimeUnixNano": str(start + place * 10**8), "endTimeUnixNano": str(start + 10**9)}
        values |= {"gen_ai.operation.name": operation, "gen_ai.conversation.id": f"chat-{number}"}
        spans.append(ids | times | {"name": f"{operation} {name}", "attributes": attributes(values)})

    async def call(name, **arguments):
        result = json.dumps(TOOLS[name](**arguments))
        told = {"gen_ai.tool.call.arguments": json.dumps(arguments), "gen_ai.tool.call.result": result}
        span(len(spans) + 1, "execute_tool", name, told | {"gen_ai.tool.name": name})
        return result

    question = QUESTIONS[number % len(QUESTIONS)]
    answer = await advise(question, {name: partial(call, name) for name in TOOLS})
    talk = {"gen_ai.input.messages": said("user", question), "gen_ai.output.messages": said("assistant", answer)}
    span(0, "invoke_agent", "adviser", talk)
    resource = attributes({"deployment.environment.name": "staging" if number % 10 == 9 else "production"})
    return {"resourceSpans": [{"resource": {"attributes": resource}, "scopeSpans": [{"spans": spans}]}]}


async def main(count):
    for number in range(count):
        print(json.dumps(await conversation(number)))


asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 12))
