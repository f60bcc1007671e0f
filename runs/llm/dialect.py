"""Servers disagree on a request's parameters. What each refuses is learned from its refusals, which cost nothing."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from runs.llm.failures import Failure

LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_OPTIONAL = ("temperature", "stream_options")
_UNKNOWN = re.compile(r"unsupported|not supported|unrecognized|unknown|not permitted|not allowed")
_TOO_MANY = re.compile(r"max_(completion_|output_|new_)?tokens|in the (completion|output)")
_LEAST_OUTPUT = 512


@dataclass
class Dialect:
    limit_name: str
    refused: set[str] = field(default_factory=set)

    def fit(self, request: dict[str, Any], limit: int) -> dict[str, Any]:
        """The request as this server takes it, with its output limited."""
        kept = {name: value for name, value in request.items() if name not in self.refused and name not in LIMITS}
        return kept | {self.limit_name if "messages" in request else "max_output_tokens": limit}

    def amend(self, sent: dict[str, Any], failure: Failure) -> dict[str, Any] | None:
        """A request that avoids the refusal, or None if the refusal is not about a parameter."""
        if failure.status not in (400, 422):
            return None
        name = next(name for name in LIMITS if name in sent)
        if refused := {option for option in _OPTIONAL if option in sent and option in failure.clues}:
            self.refused |= refused
            return self.fit(sent, sent[name])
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
