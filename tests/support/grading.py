"""Grades hand-built evidence by checks written as a user would write them."""

import asyncio
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml
from trialyard.contracts.agent import Endpoint
from trialyard.contracts.evidence import Evidence, Message, ToolCall
from trialyard.contracts.task import Task
from trialyard.graders.grading import Grader
from trialyard.llm.client import ModelClient


def task_of(text):
    return Task.model_validate({"id": "t", "instruction": "Do it."} | yaml.safe_load(text))


def call(tool, error=None, result="", **arguments):
    return ToolCall(tool=tool, arguments=arguments, error=error, result=result)


def user(text):
    return Message(role="user", text=text)


def agent(text):
    return Message(role="assistant", text=text)


def grade(text, *transcript, seen=(), seen_before=(), folder=None, judge=None, **evidence):
    """`seen` holds one observation for each of the task's probes, in order."""

    async def graded():
        client = judge and ModelClient(judge)
        grader = Grader(task_of(text), folder, client)
        before = {probe.digest(): o for probe, o in zip(grader.probes_before, seen_before, strict=False)}
        after = {probe.digest(): o for probe, o in zip(grader.probes_after, seen, strict=False)}
        try:
            return await grader.grade(Evidence(transcript=transcript, before=before, after=after, **evidence))
        finally:
            if client:
                await client.close()

    return asyncio.run(graded())


def verdict(check, *transcript, **evidence):
    return grade(f"outcome: [{{{check}}}]", *transcript, **evidence).verdict


def ruling(verdict, quote):
    return json.dumps({"quote": quote, "reason": "Because.", "verdict": verdict})


@contextmanager
def judge_server(*replies):
    """Stands in for a model. A reply is its content, a whole choice, or a status and a body; the last one repeats."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            reply = replies[min(len(requests), len(replies)) - 1]
            choice = {"message": {"content": reply}} if isinstance(reply, str) else reply
            status, body = reply if isinstance(reply, tuple) else (200, json.dumps({"choices": [choice]}))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield Endpoint(base_url=f"http://127.0.0.1:{server.server_port}/v1", model="judge", retries=0), requests
        finally:
            server.shutdown()
