"""Reading what a model server answered. Compatible servers stray far from the reference, so nothing is assumed."""

import json
from dataclasses import replace
from typing import Any

from runs.llm.messages import Completion
from runs.llm.tokens import estimate_tokens
from runs.text import storable

UNFINISHED = ("length", "max_tokens", "model_length", "content_filter", "error", "abort")


def parse_json(body: bytes | str) -> Any:
    """None where it is not JSON."""
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def dig(value: Any, *path: str | int) -> Any:
    """What lies at the path, or None."""
    for step in path:
        try:
            value = None if isinstance(value, str) else value[step]
        except (LookupError, TypeError):
            return None
    return value


def read_completion(answer: Any, prompt: str) -> Completion | None:
    """None where the answer holds no reply."""
    choice = dig(answer, "choices", 0)
    if not isinstance(dig(choice, "message"), dict):
        return None
    failed = bool(dig(choice, "error") or dig(answer, "error"))
    if failed and not dig(answer, "usage", "total_tokens"):
        return None
    text = text_of(choice["message"].get("content")) or text_of(choice["message"].get("refusal"))
    cut_off = failed or choice.get("finish_reason") in UNFINISHED
    return with_usage(Completion(storable(text), cut_off=cut_off), answer.get("usage"), prompt)


def text_of(content: Any) -> str:
    """Content is a string, null, or a list of parts."""
    if isinstance(content, list):
        return "".join(text for part in content if isinstance(text := dig(part, "text"), str))
    return content if isinstance(content, str) else ""


def with_usage(reply: Completion, usage: Any, prompt: str) -> Completion:
    """Adds the counts of either protocol, and estimates those that are missing."""
    read = _count(dig(usage, "prompt_tokens")) or _count(dig(usage, "input_tokens"))
    written = _count(dig(usage, "completion_tokens")) or _count(dig(usage, "output_tokens"))
    details = dig(usage, "prompt_tokens_details") or dig(usage, "input_tokens_details")
    if read:
        # Some servers count reasoning in the total alone.
        written = max(written, _count(dig(usage, "total_tokens")) - read)
    return replace(
        reply,
        prompt_tokens=read or estimate_tokens(prompt),
        completion_tokens=written or estimate_tokens(reply.text),
        cached_tokens=min(read, _count(dig(details, "cached_tokens"))),
        estimated=not read or bool(reply.text and not written),
    )


def _count(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 2**31 else 0
