"""S3 servers that refuse what most take. The mock refuses in the words of the real ones."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from trialyard.cluster.doctor import services
from trialyard.store.blobs import open_blobs

NEEDS_CHECKSUM = "Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests with Object Lock"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        has_checksum = any(name.lower().startswith(("x-amz-checksum-", "content-md5")) for name in self.headers)
        if self.server.quirk == "no conditional writes" and "If-None-Match" in self.headers:
            return self.refuse(501, "NotImplemented", "A header you provided implies functionality not implemented")
        if self.server.quirk == "Object Lock" and not has_checksum:
            return self.refuse(400, "InvalidRequest", NEEDS_CHECKSUM)
        if self.server.quirk != "Object Lock" and has_checksum:
            return self.refuse(400, "XAmzContentSHA256Mismatch", "The provided hash does not match")
        self.server.objects[self.path.removeprefix("/b/")] = data
        return self.answer(200, b"")

    def do_GET(self):
        address = urlsplit(self.path)
        if not address.query:
            return self.answer(200, self.server.objects[address.path.removeprefix("/b/")])
        prefix = parse_qs(address.query)["prefix"][0]
        keys = "".join(
            f"<Contents><Key>{key}</Key></Contents>" for key in self.server.objects if key.startswith(prefix)
        )
        return self.answer(200, f"<ListBucketResult>{keys}</ListBucketResult>".encode())

    def refuse(self, status, code, message):
        self.answer(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def s3_server(quirk, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.quirk, server.objects = quirk, {}
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "invented")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.mark.parametrize("quirk", ["no conditional writes", "Object Lock"])
def test_it_holds_a_run_and_doctor_says_how(quirk, monkeypatch, tmp_path):
    (tmp_path / "file").write_bytes(b"2")
    with s3_server(quirk, monkeypatch) as server:
        blobs = open_blobs("s3://b/p")
        blobs.put("plan.json", b"1", new=True)
        with pytest.raises(FileExistsError):
            blobs.put("plan.json", b"other", new=True)
        open_blobs("s3://b/p").put("archive", tmp_path / "file")
        assert server.objects == {"p/plan.json": b"1", "p/archive": b"2"}
        result = services.store("s3://b/p")
    assert result.state == "ok" and quirk in result.text
