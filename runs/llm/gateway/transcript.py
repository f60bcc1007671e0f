"""An agent's exchanges, in either protocol, as text that a person can read."""

import json
from collections import defaultdict
from typing import Any

from runs.llm.answers import UNFINISHED, dig, parse_json, text_of, with_usage
from runs.llm.messages import Completion
from runs.text import storable


def conversation_of(request: dict[str, Any]) -> list[Any]:
    items = request.get("messages") or request["input"]
    return items if isinstance(items, list) else [{"role": "user", "content": items}]


def readable(request: dict[str, Any]) -> list[dict[str, str]]:
    """Role and content of each message. The instructions and the tools on offer come first."""
    opening = {"system": request.get("instructions"), "tools": request.get("tools") or request.get("functions")}
    messages = [{"role": role, "content": _plain(value)} for role, value in opening.items() if value]
    return messages + [{"role": _role(item), "content": _words(item)} for item in conversation_of(request)]


class Listener:
    """Puts a reply together from a whole answer, or from the events of a stream."""

    def __init__(self) -> None:
        self.finished = self.cut_off = False
        self.usage: Any = None
        # What the provider said went wrong, inside an answer that began well.
        self.error: Any = None
        self._text: list[str] = []
        self._calls: defaultdict[str, list[str]] = defaultdict(list)
        self._items: list[Any] = []

    @property
    def answered(self) -> bool:
        """A reply that failed counts only if it was paid for."""
        return self.finished and bool(self.usage or not self.error)

    @property
    def began(self) -> bool:
        return bool(any(self._text) or self._calls or self._items)

    def hear_line(self, line: bytes) -> Any:
        """The event that a line of a stream carries, if any."""
        event = parse_json(line[5:]) if line.startswith(b"data:") else None
        self.hear(event)
        # Some servers close a stream with this mark alone, and give no reason for finishing.
        self.finished |= line[5:].strip() == b"[DONE]" and self.began
        return event

    def hear(self, event: Any) -> None:
        response = dig(event, "response") or event
        self.usage = dig(response, "usage") or self.usage
        self.error = dig(response, "error") or (event if dig(event, "type") == "error" else self.error)
        if isinstance(choice := dig(event, "choices", 0), dict):
            self._hear_choice(choice)
        elif dig(event, "type") == "response.output_item.done":
            self._items.append(event.get("item"))
        elif dig(response, "status") in ("completed", "incomplete", "failed") and dig(response, "id"):
            self.finished, self.cut_off = True, response["status"] != "completed"
            if isinstance(output := response.get("output"), list) and output:
                self._items = output

    def completion(self, prompt: str) -> Completion:
        calls = ["[call] " + "".join(pieces) for pieces in self._calls.values()]
        text = "\n".join(filter(None, ["".join(self._text), *calls, *map(_words, self._items)]))
        return with_usage(Completion(storable(text), cut_off=self.cut_off), self.usage, prompt)

    def _hear_choice(self, choice: dict[str, Any]) -> None:
        self.finished |= bool(choice.get("finish_reason") or choice.get("message"))
        self.cut_off |= choice.get("finish_reason") in UNFINISHED
        if choice.get("message"):
            self._items.append(choice["message"])
        self._text.append(text_of(dig(choice, "delta", "content")))
        for call in _listed(dig(choice, "delta", "tool_calls")):
            name, arguments = (text_of(dig(call, "function", key)) for key in ("name", "arguments"))
            self._calls[str(dig(call, "index"))].append(f"{name} {arguments}" if name else arguments)


def _role(item: Any) -> str:
    return str(dig(item, "role") or ("tool" if str(dig(item, "type")).endswith("_output") else "assistant"))


def _words(item: Any) -> str:
    if dig(item, "type") == "reasoning":
        return text_of(item.get("summary")) or text_of(item.get("content"))
    if dig(item, "role") and not dig(item, "tools"):
        calls = [dig(call, "function") or dig(call, "custom") for call in _listed(item.get("tool_calls"))]
        lines = [text_of(item.get("content")), *map(_call, filter(None, [*calls, item.get("function_call")]))]
        return "\n".join(filter(None, lines))
    return _call(item) if dig(item, "name") else text_of(dig(item, "output")) or _plain(item)


def _call(call: Any) -> str:
    return f"[call] {dig(call, 'name')} {_plain(dig(call, 'arguments') or dig(call, 'input') or '')}"


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
