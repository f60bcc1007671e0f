"""What goes to a model and what comes back."""

from dataclasses import dataclass
from typing import Literal, TypedDict


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Completion:
    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    # The reply ran into the output limit. It is paid for, and must not be used.
    cut_off: bool = False
    # The server reported no usage, so the counts are estimates.
    estimated: bool = False
