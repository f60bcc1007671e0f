"""Asking a model, through any server that speaks Chat Completions."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from runs.llm.answers import dig, parse_json, read_completion
from runs.llm.connection import Endpoint, Unreachable, borrow, load_library, read_pieces
from runs.llm.dialect import dialect_of
from runs.llm.failures import Failure, PromptTooLong, ProviderError, address, explain, read_failure
from runs.llm.messages import Completion, Message
from runs.llm.tokens import fewest_tokens
from runs.text import storable
from sandbox.backends.protocol import Cancelled, never

__all__ = ["Endpoint", "PromptTooLong", "ProviderError", "check", "complete", "warm"]

TRIES = 5
FIRST_PAUSE = 0.25
_POLL = 0.05
_CHECK_SECONDS = 15
# No real context is smaller, so a lower count is a server that does not count.
_SMALLEST_WINDOW = 500


def complete(
    endpoint: Endpoint,
    messages: Sequence[Message],
    max_tokens: int,
    cancelled: Callable[[], bool] = never,
    pay_again: Callable[[str], int] | None = None,
) -> Completion:
    """One reply, within the endpoint's deadline. Raises ProviderError or Cancelled.

    Before a try that may have been billed is repeated, `pay_again` is told why, and gives the next `max_tokens`.
    """
    check_settings(endpoint)
    sent = [{"role": message["role"], "content": storable(message["content"])} for message in messages]
    prompt = "\n".join(message["content"] for message in sent)
    request: dict[str, Any] = {"model": endpoint.model, "messages": sent}
    if endpoint.temperature is not None:
        request["temperature"] = endpoint.temperature
    dialect = dialect_of(endpoint.base_url, endpoint.model)
    request = dialect.fit(request, max_tokens)
    call, tries = _Call(endpoint, time.monotonic() + endpoint.deadline, cancelled), 1
    while True:
        outcome = call.send("chat/completions", request, lambda answer: read_completion(answer, prompt))
        if isinstance(outcome, Completion):
            _refuse_if_cut(endpoint, prompt, outcome)
            return outcome
        if amended := dialect.amend(request, outcome):
            request = amended
        elif tries < TRIES and outcome.may_pass and call.pause(max(outcome.retry_after, _backoff(tries, outcome))):
            tries += 1
            if outcome.billed and pay_again:
                request = dialect.fit(request, pay_again(str(explain(outcome, endpoint, []))))
        else:
            offered = call.models() if outcome.no_model else []
            error = explain(outcome, endpoint, offered if isinstance(offered, list) else [])
            error.billed = outcome.billed
            raise error


def check(endpoint: Endpoint) -> None:
    """Costs no tokens. Raises ProviderError only where the endpoint surely cannot work.

    Many servers list no models, or serve more than they list, and a key may be allowed to ask but not to list.
    """
    check_settings(endpoint)
    call = _Call(endpoint, time.monotonic() + min(endpoint.deadline, _CHECK_SECONDS), never)
    found = call.models()
    if isinstance(found, Failure) and not found.status and not found.billed and call.pause(FIRST_PAUSE):
        found = call.models()
    if isinstance(found, Failure):
        wrong_key = found.bad_key and not any(word in found.clues for word in ("scope", "permission"))
        if wrong_key or not (found.status or found.billed):
            raise explain(found, endpoint, [])


def warm() -> None:
    """Loads the client library beside other start-up work."""
    threading.Thread(target=load_library, daemon=True).start()


@dataclass(frozen=True)
class _Call:
    endpoint: Endpoint
    ends: float
    cancelled: Callable[[], bool]

    def send(self, path: str, body: dict[str, Any] | None, read: Callable[[Any], Any]) -> Any:
        """What `read` makes of the answer, or else a Failure.

        The request runs on a thread because the library's timeout holds for each read, not for their sum.
        """
        outcome: list[Any] = []
        with borrow(self.endpoint) as connection:

            def fetch() -> None:
                try:
                    with connection.request(path, body, self.endpoint.deadline + 1) as response:
                        content = b"".join(read_pieces(response))
                    value = read(parse_json(content)) if response.is_success else None
                    outcome.append(value or read_failure(response.status_code, response.headers, content))
                except Exception as error:
                    outcome.append(Failure(0, str(error), billed=isinstance(error, Unreachable) and error.sent))

            self._stop_if_cancelled()
            thread = threading.Thread(target=fetch, daemon=True)
            thread.start()
            try:
                while not outcome and time.monotonic() < self.ends:
                    thread.join(_POLL)
                    if not outcome:
                        self._stop_if_cancelled()
                late = f"none within {self.endpoint.deadline:g} s; a slow model needs a longer deadline"
                return outcome[0] if outcome else Failure(0, late, billed=True)
            finally:
                if not outcome:
                    connection.cut()

    def pause(self, seconds: float) -> bool:
        """False, at once, if the deadline would pass."""
        until = time.monotonic() + seconds
        if until >= self.ends:
            return False
        while (left := until - time.monotonic()) > 0:
            self._stop_if_cancelled()
            time.sleep(min(left, _POLL))
        return True

    def models(self) -> list[str] | Failure:
        found: list[str] | Failure = replace(self, ends=min(self.ends, time.monotonic() + _CHECK_SECONDS)).send(
            "models", None, _model_names
        )
        return found

    def _stop_if_cancelled(self) -> None:
        if self.cancelled():
            raise Cancelled


def _backoff(tries: int, failure: Failure) -> float:
    """A rate limit that names no time usually lasts for tens of seconds; other faults pass sooner or not at all."""
    growth = 4 if failure.status == 429 and not failure.retry_after else 2
    return FIRST_PAUSE * float(growth ** (tries - 1)) * random.uniform(1, 1.25)


def _model_names(answer: Any) -> list[str]:
    listed = dig(answer, "data") or answer
    return [name for item in listed if isinstance(name := dig(item, "id"), str)] if isinstance(listed, list) else []


def check_settings(endpoint: Endpoint) -> None:
    try:
        parts = urlsplit(endpoint.base_url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not endpoint.base_url.isprintable():
        raise ProviderError("The provider's base URL is no web address: write it like http://127.0.0.1:11434/v1.")
    key = endpoint.api_key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ProviderError(f"The key for {address(endpoint)} holds a character that no key has: copy it again.")


def _refuse_if_cut(endpoint: Endpoint, prompt: str, reply: Completion) -> None:
    """Ollama drops what does not fit its context and answers as if all were well. Only the count shows it."""
    if not reply.estimated and _SMALLEST_WINDOW <= reply.prompt_tokens < fewest_tokens(prompt):
        sentence = (
            f"The model server at {address(endpoint)} read only {reply.prompt_tokens} tokens of a longer prompt: "
            "raise its context length (OLLAMA_CONTEXT_LENGTH for Ollama), or lower the provider's context window."
        )
        raise PromptTooLong(sentence, reply.prompt_tokens, paid=reply)
