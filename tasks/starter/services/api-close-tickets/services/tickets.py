"""A mock ticket API. Its state is in memory, so the API is the only way to change it."""

import json
import os
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

PAGE = 3
STATUSES = ("open", "resolved", "closed")
HELP = {
    "GET /tickets": "One page of tickets. `next` is the path of the next page, or null",
    "GET /tickets/ID": "One ticket",
    "PATCH /tickets/ID": 'Takes JSON such as {"status": "closed"}',
}
SEED = [
    ("billing", "open"),
    ("billing", "resolved"),
    ("delivery", "resolved"),
    ("billing", "closed"),
    ("delivery", "open"),
    ("billing", "resolved"),
    ("accounts", "resolved"),
    ("billing", "resolved"),
]
tickets = [{"id": number, "team": team, "status": status} for number, (team, status) in enumerate(SEED, 1)]
paths = {"/": HELP, **{f"/tickets/{ticket['id']}": ticket for ticket in tickets}}
for page, start in enumerate(range(0, len(tickets), PAGE), 1):
    following = f"/tickets?page={page + 1}" if start + PAGE < len(tickets) else None
    paths[f"/tickets?page={page}"] = {"tickets": tickets[start : start + PAGE], "next": following}
paths["/tickets"] = paths["/tickets?page=1"]


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(*((200, paths[self.path]) if self.path in paths else (404, HELP)))

    def do_PATCH(self):
        try:
            status = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["status"]
        except (ValueError, KeyError, TypeError):
            status = None
        if paths.get(self.path) not in tickets:
            return self.reply(404, HELP)
        if status not in STATUSES:
            return self.reply(400, {"error": f"send JSON with a status among {STATUSES}"})
        paths[self.path]["status"] = status
        return self.reply(200, paths[self.path])

    def reply(self, code, body):
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


ThreadingTCPServer(("127.0.0.1", int(os.environ["PORT"])), Api).serve_forever()
