"""Connections to model servers. Each is lent to one request at a time, so that it can be cut without harm to others."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx2

MAX_ANSWER_BYTES = 64 * 1024 * 1024
_CONNECT_SECONDS = 10
_OWN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    model: str
    api_key: str = field(default="", repr=False)
    # Seconds for one call, retries included.
    deadline: float = 600
    temperature: float | None = None

    def without_key(self, text: str) -> str:
        """Short keys are the likes of "none" and "lm-studio", which local servers take and ordinary text may hold."""
        key = self.api_key.strip()
        return text.replace(key, "[key]") if len(key) >= 12 else text


class Unreachable(Exception):
    """No whole answer came. `sent` tells whether the server may have had the request."""

    def __init__(self, cause: object, sent: bool) -> None:
        super().__init__(str(cause) or type(cause).__name__)
        self.sent = sent


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        import httpx2
        import openai

        self._key = endpoint.api_key.strip()
        self._socket: socket.socket | None = None
        self._sent = self.was_cut = False
        # A proxy from the environment cannot reach this host's own loopback.
        direct = dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"])
        http = httpx2.Client(event_hooks={"request": [self._prepare]}, mounts=direct)
        self._client = openai.OpenAI(base_url=endpoint.base_url, api_key="unset", max_retries=0, http_client=http)

    @contextlib.contextmanager
    def request(self, path: str, body: dict[str, Any] | None, seconds: float) -> Iterator[httpx2.Response]:
        """The answer, whatever its status, before its body is read. `seconds` bounds each read, not their sum."""
        import httpx2
        import openai

        self._sent = False
        options: openai.RequestOptions = {"timeout": httpx2.Timeout(seconds, connect=_CONNECT_SECONDS)}
        try:
            try:
                if body is None:
                    response = self._client.get(path, cast_to=httpx2.Response, options=options, stream=True)
                else:
                    response = self._client.post(path, cast_to=httpx2.Response, body=body, options=options, stream=True)
            except openai.APIStatusError as refusal:
                response = refusal.response
            with contextlib.closing(response):
                yield response
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise Unreachable(error.__cause__ or error, self._sent) from None

    def cut(self) -> None:
        """From any thread: end the request, which also tells the server to stop generating."""
        self.was_cut = True
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._client.close()

    def _prepare(self, request: httpx2.Request) -> None:
        # The library adds an organisation, a project and further headers from the environment, whoever is called.
        if request.url.host != "api.openai.com":
            for name in set(request.headers) - _OWN_HEADERS:
                del request.headers[name]
        request.headers.pop("Authorization", None)
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        request.extensions["trace"] = self._trace

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self.was_cut:
                self.cut()
        elif event.endswith("send_request_body.complete"):
            self._sent = True


_idle: defaultdict[tuple[str, str], list[Connection]] = defaultdict(list)
_loading = threading.RLock()


@contextlib.contextmanager
def borrow(endpoint: Endpoint) -> Iterator[Connection]:
    spare = _idle[endpoint.base_url, endpoint.api_key]
    try:
        connection = spare.pop()
    except IndexError:
        load_library()
        connection = Connection(endpoint)
    try:
        yield connection
    finally:
        if connection.was_cut:
            connection.close()
        else:
            spare.append(connection)


def load_library() -> None:
    """Under a lock, because a fork in the middle of an import leaves the child with half a module."""
    with _loading:
        import httpcore2  # noqa: F401
        import openai  # noqa: F401


def read_pieces(response: httpx2.Response) -> Iterator[bytes]:
    size = 0
    for piece in response.iter_bytes():
        size += len(piece)
        if size > MAX_ANSWER_BYTES:
            raise Unreachable(f"its answer passed {MAX_ANSWER_BYTES >> 20} MiB", sent=True)
        yield piece


def _after_fork() -> None:
    global _loading
    _loading = threading.RLock()
    _idle.clear()


os.register_at_fork(
    before=lambda: _loading.acquire(), after_in_parent=lambda: _loading.release(), after_in_child=_after_fork
)
