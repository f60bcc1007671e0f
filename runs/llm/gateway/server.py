"""The one door out of an agent's sandbox: a server on loopback that lives for one attempt."""

from __future__ import annotations

import contextlib
import hmac
import json
import math
import secrets
import socket
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from runs.llm.client import check_settings
from runs.llm.connection import Endpoint
from runs.llm.gateway.meter import Meter
from runs.llm.gateway.relay import Relay
from runs.llm.gateway.rules import CHAT, RESPONSES, Refused

MAX_REQUEST_BYTES = 16 * 1024 * 1024
MAX_CONNECTIONS = 32
# How long calls under way may take to end once the agent is gone, so that their real cost is recorded.
GRACE_SECONDS = 5.0
_IDLE_SECONDS = 300
_MAX_REFUSALS_KEPT = 20


class Gateway:
    """A context manager. When it has been left, every call is settled and the token is worthless."""

    def __init__(self, endpoint: Endpoint, meter: Meter, conceal: Callable[[str], str] = str) -> None:
        check_settings(endpoint)
        self.relay = Relay(endpoint, meter, conceal)
        self.token = "attempt-" + secrets.token_hex(24)
        self.refusals: list[str] = []
        self._server = _Server(self)
        self.port: int = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True, name="gateway").start()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.relay.closing.set()
        self._server.shutdown()
        self._server.server_close()
        for client in self._server.clients.copy():
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        patience = time.monotonic() + (0 if error else GRACE_SECONDS)
        while self._server.clients:
            if time.monotonic() >= patience:
                self.relay.cut_all()
            time.sleep(0.005)


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, gateway: Gateway) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.gateway = gateway
        self.clients: set[socket.socket] = set()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self.clients.add(request)
        return len(self.clients) <= MAX_CONNECTIONS

    def close_request(self, request: Any) -> None:
        super().close_request(request)
        self.clients.discard(request)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = _IDLE_SECONDS
    # "head" until an answer begins, then "stream" or "done"; "gone" once the agent has hung up.
    _stage = "head"

    def handle(self) -> None:
        try:
            with contextlib.suppress(OSError):
                super().handle()
        finally:
            self.server.gateway.relay.meter.leave_thread()

    def do_GET(self) -> None:
        if self._admitted("models"):
            listed = {"id": self.server.gateway.relay.endpoint.model, "object": "model", "owned_by": "gateway"}
            self.send(200, json.dumps({"object": "list", "data": [listed]}).encode())

    def do_POST(self) -> None:
        if not (route := self._admitted(CHAT, RESPONSES)):
            return
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 12 and int(length) <= MAX_REQUEST_BYTES):
            self._turn_away(413, f"A request needs a Content-Length of at most {MAX_REQUEST_BYTES >> 20} MiB.")
            return
        gateway = self.server.gateway
        try:
            gateway.relay.call(route, self.rfile.read(int(length)), self)
        except Refused as refusal:
            if str(refusal) not in gateway.refusals and len(gateway.refusals) < _MAX_REFUSALS_KEPT:
                gateway.refusals.append(str(refusal))
            self.send_error_object(400, str(refusal), "refused_by_gateway")

    def send(self, status: int, body: bytes, retry_after: float = 0) -> None:
        if self._stage != "head":
            # Too late for a status. A connection that breaks tells the agent that its stream is not whole.
            self._stage, self.close_connection = "gone", True
            return
        wait = {"Retry-After": str(math.ceil(retry_after))} if retry_after else {}
        self._begin("done", status, {"Content-Type": "application/json", "Content-Length": str(len(body)), **wait})
        self._write(body)

    def send_error_object(self, status: int, message: str, code: str, retry_after: float = 0) -> None:
        self.send(status, json.dumps({"error": {"message": message, "type": code, "code": code}}).encode(), retry_after)

    def stream(self, piece: bytes) -> None:
        if self._stage == "head":
            self._begin("stream", 200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        if piece:
            self._write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def end(self) -> None:
        if self._stage == "stream":
            self._write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        """Calls are recorded by the meter."""

    def _admitted(self, *routes: str) -> str | None:
        self._stage = "head"
        offered = self.headers.get("Authorization", "").encode(errors="replace")
        route = self.path.partition("?")[0].removeprefix("/v1/").strip("/")
        if not hmac.compare_digest(offered, f"Bearer {self.server.gateway.token}".encode()):
            self._turn_away(401, "Send the token in OPENAI_API_KEY as a bearer token.")
        elif route not in routes:
            self._turn_away(404, "The gateway serves POST /v1/chat/completions, POST /v1/responses and GET /v1/models.")
        else:
            return route
        return None

    def _turn_away(self, status: int, message: str) -> None:
        self.close_connection = True  # the body is unread
        self.send_error_object(status, message, "refused_by_gateway")

    def _begin(self, stage: str, status: int, headers: dict[str, str]) -> None:
        self._stage = stage
        closing = {"Connection": "close"} if self.close_connection else {}
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | closing).items())
        self._write(f"HTTP/1.1 {status} {self.responses.get(status, ('Error',))[0]}\r\n{lines}\r\n".encode())

    def _write(self, data: bytes) -> None:
        try:
            if self._stage != "gone":
                self.wfile.write(data)
        except OSError:
            self._stage, self.close_connection = "gone", True
