"""Passing an agent's calls to the provider, each under a reservation."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol

from runs.llm.answers import dig, parse_json
from runs.llm.connection import Connection, Endpoint, Unreachable, borrow, read_pieces
from runs.llm.dialect import dialect_of
from runs.llm.failures import Failure, ProviderError, address, explain, read_failure
from runs.llm.gateway.meter import Meter, PromptBound
from runs.llm.gateway.rules import RESPONSES, admit, wanted_output
from runs.llm.gateway.transcript import Listener, readable
from sandbox.backends.protocol import Cancelled

if TYPE_CHECKING:
    import httpx2

# Failed calls cost no budget, so they need a limit of their own.
MAX_FAILURES_IN_A_ROW = 12


class Caller(Protocol):
    """The agent's end. A caller that has hung up ignores what it is sent."""

    def send(self, status: int, body: bytes, retry_after: float = 0) -> None: ...

    def send_error_object(self, status: int, message: str, code: str, retry_after: float = 0) -> None: ...

    def stream(self, piece: bytes) -> None: ...

    def end(self) -> None: ...


class Relay:
    def __init__(self, endpoint: Endpoint, meter: Meter, conceal: Callable[[str], str]) -> None:
        self.endpoint, self.meter = endpoint, meter
        # Why no further call will pass: the budget is spent, the key is wrong ...
        self.stopped: Exception | None = None
        # The provider's last failure, unless a call has worked since.
        self.trouble: ProviderError | None = None
        self.last_reply = ""
        self.closing = threading.Event()
        self._conceal = lru_cache(maxsize=2048)(conceal)
        self._bound = PromptBound()
        self._failures = 0
        self._open: set[Connection] = set()

    def call(self, route: str, body: bytes, caller: Caller) -> None:
        """Raises Refused."""
        asked = parse_json(body)
        request = admit(route, asked, self.endpoint.model, self._conceal)
        if self.endpoint.temperature is not None:
            request["temperature"] = self.endpoint.temperature
        # Clients that did not ask for the closing count of tokens may stumble over its empty list of choices.
        hide_usage = route != RESPONSES and not dig(asked, "stream_options", "include_usage")
        if not self.stopped:
            try:
                self._metered(route, request, caller, hide_usage)
                return
            except Exception as error:
                if not (isinstance(error, Cancelled) and self.closing.is_set()):
                    self.stopped = self.stopped or error
        caller.send_error_object(402, f"The gateway is closed. {self.stopped}", "insufficient_quota")

    def cut_all(self) -> None:
        for connection in self._open.copy():
            connection.cut()

    def _metered(self, route: str, request: dict[str, Any], caller: Caller, hide_usage: bool) -> None:
        prompt = json.dumps(readable(request), ensure_ascii=False)
        reservation = self.meter.reserve(prompt, self._bound.of(request), wanted_output(request), self.closing.is_set)
        dialect = dialect_of(self.endpoint.base_url, self.endpoint.model)
        sent: dict[str, Any] | None = dialect.fit(request, reservation.max_tokens)
        while sent:
            listener = Listener()
            failure = self._forward(route, sent, listener, caller, hide_usage)
            sent = dialect.amend(sent, failure) if failure else None
        if failure is None:
            reply = listener.completion(prompt)
            self._bound.learn(request, reply)
            self._failures, self.trouble, self.last_reply = 0, None, reply.text
            caller.end()  # the agent goes on with its step while the reply is stored
            reservation.settle(reply)
            return
        self.trouble = self._explain(route, failure)
        self._failures += 1
        if failure.bad_key or failure.no_credit or failure.no_model or self._failures >= MAX_FAILURES_IN_A_ROW:
            self.stopped = self.stopped or self.trouble
        reservation.abandon(str(self.trouble), failure.billed)
        # Agents know this code, and answer it by shortening the conversation.
        code = "context_length_exceeded" if failure.too_long else "provider_error"
        status = failure.status if failure.status >= 400 else 502
        caller.send_error_object(status, str(self.trouble), code, failure.retry_after)

    def _forward(
        self, route: str, request: dict[str, Any], listener: Listener, caller: Caller, hide_usage: bool
    ) -> Failure | None:
        try:
            with self._connection() as connection, connection.request(route, request, self.endpoint.deadline) as answer:
                if answer.is_success and "text/event-stream" in answer.headers.get("content-type", ""):
                    return self._stream(answer, listener, caller, hide_usage)
                body = b"".join(read_pieces(answer))
        except Unreachable as error:
            return None if listener.finished and listener.usage else Failure(0, str(error), billed=error.sent)
        listener.hear(parse_json(body))
        if not (answer.is_success and listener.answered):
            return read_failure(answer.status_code, answer.headers, body)
        caller.send(200, self._without_key(body))
        return None

    def _stream(self, answer: httpx2.Response, listener: Listener, caller: Caller, hide_usage: bool) -> Failure | None:
        """Read to the end even if the agent hangs up: the provider's count comes last."""
        for lines in _whole_lines(read_pieces(answer)):
            heard = [(line, listener.hear_line(line)) for line in lines]
            passed = (line for line, event in heard if not (hide_usage and dig(event, "choices") == []))
            caller.stream(self._without_key(b"".join(passed)))
        if listener.answered:
            return None
        if listener.error:
            return replace(read_failure(200, {}, json.dumps({"error": listener.error}).encode()), billed=listener.began)
        return Failure(0, "its stream ended early", billed=True)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with borrow(self.endpoint) as connection:
            deadline = threading.Timer(self.endpoint.deadline, connection.cut)
            deadline.daemon = True
            deadline.start()
            self._open.add(connection)
            try:
                yield connection
            finally:
                self._open.discard(connection)
                deadline.cancel()

    def _explain(self, route: str, failure: Failure) -> ProviderError:
        if route == RESPONSES and failure.status == 404 and "model" not in failure.clues:
            return ProviderError(
                f"The model server at {address(self.endpoint)} lacks the Responses API, which this agent speaks: "
                "choose another provider or agent."
            )
        return explain(failure, self.endpoint, [])

    def _without_key(self, body: bytes) -> bytes:
        return self.endpoint.without_key(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[list[bytes]]:
    """The lines that each piece completes. Half a line means nothing to a reader of server-sent events."""
    pending: list[bytes] = []
    for piece in pieces:
        whole, newline, rest = piece.rpartition(b"\n")
        if newline:
            yield b"".join([*pending, whole, newline]).splitlines(keepends=True)
            pending = []
        pending.append(rest)
    yield [b"".join(pending)]
