"""Just enough of PostgreSQL's protocol for read-only queries, since a task's image need not have a client."""

from __future__ import annotations

import base64
import hashlib
import hmac
import os
import socket
import struct
from collections.abc import Callable, Iterator
from decimal import Decimal
from urllib.parse import parse_qs, unquote, urlsplit

_TLS_REQUEST = 80877103
_LOGGED_IN, _PLAIN, _MD5, _SASL, _SASL_CONTINUE, _SASL_FINAL = 0, 3, 5, 10, 11, 12


def _numeric(text: str) -> object:
    """A whole number, a float where one holds the value, and otherwise its digits as text."""
    whole, _, fraction = text.partition(".")
    if not fraction:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    if Decimal(repr(float(text))) == Decimal(text):
        return float(text)
    return text.rstrip("0") if fraction.strip("0") else int(whole)


_TYPES: dict[int, Callable[[str], object]] = {
    16: lambda text: int(text == "t"),
    **dict.fromkeys((20, 21, 23), int),
    **dict.fromkeys((700, 701), float),
    1700: _numeric,
}


class ServerError(Exception):
    """What the server said, with its SQLSTATE."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class PostgresConnection:
    """A connection to `postgresql://USER:PASSWORD@HOST:PORT/DATABASE`. Any `sslmode` but `disable` is verified TLS."""

    def __init__(self, address: str, seconds: float) -> None:
        url = urlsplit(address)
        user = unquote(url.username or "postgres")
        self._socket = socket.create_connection((url.hostname or "localhost", url.port or 5432), seconds + 5)
        if parse_qs(url.query).get("sslmode", ["disable"]) != ["disable"]:
            import ssl

            self._send(b"", struct.pack("!i", _TLS_REQUEST))
            if self._socket.recv(1) != b"S":
                raise ServerError("", "the server does not offer TLS")
            self._socket = ssl.create_default_context().wrap_socket(self._socket, server_hostname=url.hostname)
        self._stream = self._socket.makefile("rb")
        options = f"-c default_transaction_read_only=on -c statement_timeout={seconds * 1000:.0f}"
        startup = [
            "user",
            user,
            "database",
            unquote(url.path[1:]) or user,
            "client_encoding",
            "UTF8",
            "options",
            options,
        ]
        self._send(b"", struct.pack("!i", 3 << 16) + "\0".join([*startup, "", ""]).encode())
        self._log_in(user.encode(), unquote(url.password or "").encode())

    def close(self) -> None:
        """Hangs up."""
        self._stream.close()
        self._socket.close()

    def select(self, query: str) -> tuple[list[str], Iterator[list[object]]]:
        """The columns and the rows. The extended protocol takes one statement, which so cannot undo read-only."""
        steps = {b"P": b"\0" + query.encode() + bytes(3), b"B": bytes(8), b"D": b"P\0", b"E": bytes(5), b"S": b""}
        for kind, body in steps.items():
            self._send(kind, body)
        replies = self._replies()
        description = next((body[2:] for kind, body in replies if kind in (b"T", b"n")), b"")
        columns: list[str] = []
        types: list[int] = []
        while description:
            name, _, rest = description.partition(b"\0")
            columns.append(name.decode())
            types.append(int.from_bytes(rest[6:10], "big"))
            description = rest[18:]
        return columns, (_row(body, types) for kind, body in replies if kind == b"D")

    def _log_in(self, user: bytes, password: bytes) -> None:
        first = b"n=,r=" + base64.b64encode(os.urandom(18))
        for method, data in ((body[3], body[4:]) for kind, body in self._replies() if kind == b"R"):
            if method == _PLAIN:
                self._send(b"p", password + b"\0")
            elif method == _MD5:
                inner = hashlib.md5(password + user).hexdigest().encode()
                self._send(b"p", b"md5" + hashlib.md5(inner + data).hexdigest().encode() + b"\0")
            elif method == _SASL:
                self._send(b"p", b"SCRAM-SHA-256\0" + struct.pack("!i", len(first) + 3) + b"n,," + first)
            elif method == _SASL_CONTINUE:
                self._send(b"p", _scram_proof(password, first, data))
            elif method not in (_LOGGED_IN, _SASL_FINAL):
                raise ServerError("", "the server asks for a way of logging in other than a password")

    def _send(self, kind: bytes, body: bytes) -> None:
        self._socket.sendall(kind + struct.pack("!i", len(body) + 4) + body)

    def _replies(self) -> Iterator[tuple[bytes, bytes]]:
        """Until the server is ready for the next query."""
        while len(head := self._stream.read(5)) == 5:
            kind, body = head[:1], self._stream.read(int.from_bytes(head[1:], "big") - 4)
            if kind == b"E":
                fields = {part[:1]: part[1:] for part in body.decode(errors="replace").split("\0")}
                raise ServerError(fields.get("C", ""), fields.get("M", ""))
            if kind == b"Z":
                return
            yield kind, body
        raise ConnectionError("the server hung up")


def _scram_proof(password: bytes, first: bytes, challenge: bytes) -> bytes:
    """RFC 5802."""
    given = {part[:1]: part[2:] for part in challenge.split(b",")}
    salted = hashlib.pbkdf2_hmac("sha256", password, base64.b64decode(given[b"s"]), int(given[b"i"]))
    key, final = hmac.digest(salted, b"Client Key", "sha256"), b"c=biws,r=" + given[b"r"]
    signature = hmac.digest(hashlib.sha256(key).digest(), b",".join((first, challenge, final)), "sha256")
    return final + b",p=" + base64.b64encode(bytes(a ^ b for a, b in zip(key, signature)))


def _row(body: bytes, types: list[int]) -> list[object]:
    row: list[object] = []
    at = 2
    for oid in types:
        (size,) = struct.unpack_from("!i", body, at)
        at += 4 + max(size, 0)
        row.append(None if size < 0 else _TYPES.get(oid, str)(body[at - size : at].decode(errors="replace")))
    return row
