"""What the gateway needs from whoever keeps the budget, and how much it asks for."""

import json
from collections.abc import Callable
from typing import Any, Protocol

from runs.llm.gateway.transcript import conversation_of
from runs.llm.messages import Completion
from runs.llm.tokens import PER_REQUEST


class Reservation(Protocol):
    @property
    def max_tokens(self) -> int: ...

    def settle(self, reply: Completion) -> None: ...

    def abandon(self, error: str, billed: bool) -> None: ...


class Meter(Protocol):
    """Called from one thread for each of the agent's connections. Whatever it raises closes the gateway."""

    def reserve(
        self, prompt: str, prompt_tokens: int, wanted_tokens: int | None, cancelled: Callable[[], bool]
    ) -> Reservation:
        """`prompt` is the messages as JSON; `prompt_tokens` is the most that they can take."""

    def leave_thread(self) -> None: ...


class PromptBound:
    """The most tokens that a request can take: one a byte, except for what the provider has already counted.

    An agent sends its whole conversation each turn. Counting it all in bytes would stop it far short of the cap.
    """

    def __init__(self) -> None:
        self._counted: tuple[dict[str, Any], list[Any], int] = {}, [], 0

    def of(self, request: dict[str, Any]) -> int:
        frame, items = _split(request)
        known_frame, known_items, known_tokens = self._counted
        if frame == known_frame and items[: len(known_items)] == known_items:
            return PER_REQUEST + known_tokens + _size(items[len(known_items) :])
        return PER_REQUEST + _size(request)

    def learn(self, request: dict[str, Any], reply: Completion) -> None:
        if not reply.estimated:
            self._counted = *_split(request), reply.prompt_tokens


def _split(request: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    frame = {name: value for name, value in request.items() if name not in ("messages", "input")}
    return frame, conversation_of(request)


def _size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())
