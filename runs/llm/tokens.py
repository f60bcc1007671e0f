"""Counting tokens without the model's tokenizer."""

import math
import re
from collections.abc import Iterable

from runs.llm.messages import Message

_BYTES_PER_TOKEN = 3.5
# A server wraps each message in role markers, and may add a system prompt of its own.
_PER_MESSAGE, PER_REQUEST = 8, 128
_PIECE = re.compile(r"\w{1,12}|[^\w\s]{1,16}")


def estimate_tokens(text: str) -> int:
    """A little above what code and prose usually take."""
    return math.ceil(_size(text) / _BYTES_PER_TOKEN)


def most_tokens(messages: Iterable[Message]) -> int:
    """An upper bound, to reserve: no token is shorter than a byte."""
    return PER_REQUEST + sum(_size(message["content"]) + _PER_MESSAGE for message in messages)


def fewest_tokens(text: str) -> int:
    """Well below what any tokenizer makes of the text, however it is indented or ruled."""
    return min(len(_PIECE.findall(text)) * 3 // 5, len(text) // 7)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
