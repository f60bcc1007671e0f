"""A stand-in for a model server: Chat Completions and Responses, over real loopback HTTP."""

import contextlib
import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME = "scripted"


@dataclass
class Raw:
    """An HTTP answer as it stands. A body that is not one string is sent piece by piece, as the pieces come."""

    status: int
    body: str | Iterable[str]
    retry_after: str = "0"
    headers: dict = field(default_factory=dict)


@dataclass
class Cut:
    """A reply that ran into the output limit."""

    text: str | None


@dataclass
class Tool:
    """A reply that calls one of the caller's tools."""

    name: str
    arguments: dict


class ScriptedModel:
    """Gives its replies in order, then the last for ever. A reply may be a function of the prompt."""

    def __init__(self, *replies, models=(NAME,)):
        self.replies, self.listing = replies, models
        self.prompts, self.requests, self.headers = [], [], []
        self.tokens_billed = self.connections = 0
        self.lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, request, headers):
        prompt = "\n".join(_texts(request.get(key) for key in ("instructions", "messages", "input")))
        with self.lock:
            turn = len(self.prompts)
            self.prompts.append(prompt)
            self.requests.append(request)
            self.headers.append(headers)
        reply = self.replies[min(turn, len(self.replies) - 1)]
        if callable(reply):
            reply = reply(prompt)
        if isinstance(reply, Raw):
            return reply
        counts = len(prompt) // 4 + 1, len(reply if isinstance(reply, str) else repr(reply)) // 4 + 1
        with self.lock:
            self.tokens_billed += sum(counts)
        return (_response if path.endswith("/responses") else _chat)(request, reply, f"call_{turn}", *counts)


def events(*items):
    """Server-sent events, one for each item."""
    pieces = (f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n" for item in items)
    return Raw(200, pieces, headers={"Content-Type": "text/event-stream"})


def _texts(items):
    for item in items:
        if isinstance(item, str):
            yield item
        elif isinstance(item, list):
            yield from _texts(item)
        elif isinstance(item, dict):
            yield from _texts(item.get(key) for key in ("content", "text", "output"))


def _chat(request, reply, call_id, read, written):
    message, finish = {"role": "assistant", "content": reply}, "stop"
    if isinstance(reply, Cut):
        message["content"], finish = reply.text, "length"
    elif isinstance(reply, Tool):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": call_id, "type": "function", "function": function}
        message, finish = message | {"content": None, "tool_calls": [call]}, "tool_calls"
    head = {"id": call_id, "created": 1, "model": NAME, "object": "chat.completion"}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return Raw(200, json.dumps(head | {"choices": [choice], "usage": usage}))
    head["object"] = "chat.completion.chunk"
    chunks = [
        head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
    ]
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append(head | {"choices": [], "usage": usage})
    return events(*chunks, "[DONE]")


def _response(request, reply, call_id, read, written):
    if isinstance(reply, Tool):
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "call_id": call_id, "name": reply.name, "arguments": arguments}
    else:
        text = reply.text if isinstance(reply, Cut) else reply
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text or ""}]}
    status = "incomplete" if isinstance(reply, Cut) else "completed"
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    whole = {"id": call_id, "object": "response", "status": status, "output": [item], "usage": usage}
    if not request.get("stream"):
        return Raw(200, json.dumps(whole))
    return events(
        {"type": "response.created", "response": {"id": call_id}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{status}", "response": whole},
    )


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with self.server.model.lock:
            self.server.model.connections += 1
        with contextlib.suppress(ConnectionError):  # tests hang up on purpose
            super().handle()

    def do_GET(self):
        listing = self.server.model.listing
        if not isinstance(listing, Raw):
            listing = Raw(200, json.dumps({"object": "list", "data": [{"id": name} for name in listing]}))
        self._send(listing)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._send(self.server.model.answer(self.path, request, self.headers))

    def _send(self, raw):
        whole = isinstance(raw.body, str)
        framing = {"Content-Length": str(len(raw.body.encode()))} if whole else {"Transfer-Encoding": "chunked"}
        headers = {"Content-Type": "application/json", "Retry-After": raw.retry_after}
        self.send_response(raw.status)
        for name, value in (headers | framing | raw.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if whole:
            self.wfile.write(raw.body.encode())
            return
        for piece in raw.body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece.encode()), piece.encode()))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
