"""The base of the stand-ins for outside services: routes over loopback HTTP, and faults on demand."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body or "{}")

    def __str__(self):
        return f"{self.method} {self.path}"


@dataclass
class Answer(Exception):
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


def route(pattern):
    """Serves the calls whose "METHOD /path" matches; each * is one part of the path, passed as an argument."""

    def mark(method):
        method.pattern = re.compile(pattern.replace("**", "(.+)").replace("*", "([^/]+)"))
        return method

    return mark


class StandIn:
    def __init__(self):
        self.calls, self.faults, self.after = [], [], lambda call: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self._server.handle_error = lambda *_: None  # a caller that was killed has hung up
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def refuse(self, pattern, answer, times=1):
        """The next matching calls get this answer, and have no effect."""
        self.faults += [(pattern, answer)] * times

    def lose(self, pattern):
        """The next matching call has its effect, and its answer never arrives."""
        self.faults.append((pattern, None))

    def count(self, pattern):
        return sum(bool(re.search(pattern, str(call))) for call in self.calls)

    def admit(self, call):
        """Raises the Answer for a caller who may not come in."""

    def serve(self, call):
        self.calls.append(call)
        fault = next((fault for fault in self.faults if re.search(fault[0], str(call))), None)
        if fault:
            self.faults.remove(fault)
        answer = fault[1] if fault and fault[1] else self._routed(call)
        self.after(call)
        return fault[1] if fault else answer

    def _routed(self, call):
        try:
            self.admit(call)
            for name in dir(type(self)):
                pattern = getattr(getattr(type(self), name), "pattern", None)
                if pattern and (match := pattern.fullmatch(str(call))):
                    answer = getattr(self, name)(call, *map(unquote, match.groups()))
                    return answer if isinstance(answer, Answer) else Answer(200, answer)
        except Answer as answer:
            return answer
        return Answer(404, {"message": "Not Found", "error": "not found"})


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        answer = self.server.stand_in.serve(
            Call(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        )
        if answer is None:
            return
        content = answer.body or b"" if isinstance(answer.body, bytes | None) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(content)} | answer.headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass
