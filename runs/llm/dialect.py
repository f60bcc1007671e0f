"""Servers disagree on a request's parameters. What each refuses is learned from its refusals, which cost nothing."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from runs.llm.failures import Failure

_UNKNOWN = re.compile(r"unsupported|not supported|unrecognized|unknown|not permitted|not allowed")
_TOO_MANY = re.compile(r"max_(completion_|output_|new_)?tokens|in the (completion|output)")
_LEAST_OUTPUT = 512


@dataclass
class Dialect:
    limit_name: str
    takes_temperature: bool = True

    def fit(self, request: dict[str, Any], limit: int) -> dict[str, Any]:
        """The chat request as this server takes it, with its output limited."""
        dropped = ("max_tokens", "max_completion_tokens", *(() if self.takes_temperature else ("temperature",)))
        return {name: value for name, value in request.items() if name not in dropped} | {self.limit_name: limit}

    def amend(self, sent: dict[str, Any], failure: Failure) -> dict[str, Any] | None:
        """A request that avoids the refusal, or None if the refusal is not about a parameter."""
        if failure.status not in (400, 422):
            return None
        name = next(name for name in ("max_tokens", "max_completion_tokens", "max_output_tokens") if name in sent)
        if "temperature" in sent and "temperature" in failure.clues:
            self.takes_temperature = False
            return {key: value for key, value in sent.items() if key != "temperature"}
        if name == "max_tokens" and name in failure.clues and _UNKNOWN.search(failure.clues):
            self.limit_name = "max_completion_tokens"
            return self.fit(sent, sent[name])
        if _TOO_MANY.search(failure.clues) and not _UNKNOWN.search(failure.clues) and sent[name] > _LEAST_OUTPUT:
            return sent | {name: max(_LEAST_OUTPUT, sent[name] // 2)}
        return None


@cache
def dialect_of(base_url: str, model: str) -> Dialect:
    # The old name comes first: servers that lack the new one ignore it silently, and then nothing limits the reply.
    return Dialect("max_completion_tokens" if urlsplit(base_url).hostname == "api.openai.com" else "max_tokens")
