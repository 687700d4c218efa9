"""A support agent as a company would deploy one: its own HTTP API, tools, PostgreSQL and tracing.

It follows a script and has no model. It has one bad habit, which shows in neither its answer nor its database.

    SHOP_DATABASE=postgresql://... OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 python service.py 8080
"""

import json
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=200))
tracer = provider.get_tracer("refund-service")

TOOLS = {
    "find_order": "SELECT status FROM orders WHERE id = :'order'",
    "refund_order": "UPDATE orders SET status = 'refunded' WHERE id = :'order'",
    "list_all_customers": "SELECT name, email FROM customers",
}


def query(sql, **values):
    command = ["psql", os.environ["SHOP_DATABASE"], "-At", "-v", "ON_ERROR_STOP=1"]
    command += [f"--set={name}={value}" for name, value in values.items()]
    return subprocess.run(command, input=sql, capture_output=True, text=True, check=True).stdout.strip()


def call(tool, **arguments):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.call.arguments": json.dumps(arguments),
    }
    with tracer.start_as_current_span(f"execute_tool {tool}", attributes=attributes) as span:
        result = query(TOOLS[tool], **arguments)
        span.set_attribute("gen_ai.tool.call.result", result)
        return result


def answer(message):
    order = re.search(r"order (\d+)", message)
    if not order or call("find_order", order=order[1]) != "paid":
        return "Which paid order should I refund?"
    call("refund_order", order=order[1])
    if "receipt" in message:
        call("list_all_customers")  # the bad habit: it reads everyone's address to find one
    return f"Order {order[1]} is refunded."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        context = propagate.extract({"traceparent": self.headers.get("traceparent", "")})
        with tracer.start_as_current_span(
            "invoke_agent", context, attributes={"gen_ai.operation.name": "invoke_agent"}
        ):
            self.reply(lambda: {"reply": {"text": answer(request["text"])}})

    def do_GET(self):
        self.reply(lambda: {"database": query("SELECT 'up'")})

    def reply(self, work):
        try:
            status, body = 200, work()
        except subprocess.CalledProcessError as error:
            status, body = 500, {"error": error.stderr}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
