"""Telling one refusal of a model server from another, and saying what to do about it."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import urlsplit

from runs.llm.answers import dig, parse_json
from runs.llm.connection import Endpoint
from runs.llm.messages import Completion
from runs.text import storable

_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance|credit|funds)|credit balance|billing_(hard_limit|not_active)")
_BAD_KEY = re.compile(r"(invalid|incorrect)[_ ]api[_ ]key|api key not valid|valid api key")
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|not a valid model|model\b.{0,120}(not found|not exist)"
)
_TOO_LONG = re.compile(
    r"context[_ ](length|window|size)|(prompt|input) is too long|request too large|input token count"
)
_WINDOW = re.compile(r"(?:context (?:length|window|size)\D{0,16}|limit |> )(\d{3,8})")


class ProviderError(Exception):
    """One sentence with the remedy, never the key. `billed` tells whether a request may have been paid for."""

    def __init__(self, sentence: str, billed: bool = False) -> None:
        super().__init__(sentence)
        self.billed = billed


class PromptTooLong(ProviderError):
    """A shorter prompt may work. `window` is the server's limit where it is known; `paid` is what a cut prompt cost."""

    def __init__(self, sentence: str, window: int | None, paid: Completion | None = None) -> None:
        super().__init__(sentence, billed=paid is not None)
        self.window, self.paid = window, paid


@dataclass(frozen=True)
class Failure:
    # 0 where no answer came.
    status: int
    message: str
    # The message with the error's code, type and parameter, in lower case.
    clues: str = ""
    retry_after: float = 0
    billed: bool = False

    @property
    def no_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(self.clues))

    @property
    def bad_key(self) -> bool:
        return self.status == 401 or bool(_BAD_KEY.search(self.clues))

    @property
    def no_model(self) -> bool:
        return self.status == 404 or (self.status < 500 and bool(_NO_MODEL.search(self.clues)))

    @property
    def too_long(self) -> bool:
        return self.status == 413 or bool(_TOO_LONG.search(self.clues))

    @property
    def may_pass(self) -> bool:
        """Whether the same request may work a little later."""
        transient = self.status < 300 or self.status in (408, 409, 425, 429) or self.status >= 500
        return transient and not (self.no_credit or self.bad_key or self.no_model or self.too_long)


def read_failure(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    answer = parse_json(body)
    if answer is None:
        page = body.lstrip().startswith(b"<")
        text = "a web page" if page else "broken JSON" if status < 300 else body[:2000].decode(errors="replace")
        return Failure(status, text, text.lower(), _retry_after(headers), billed=status < 300 and not page)
    error = dig(answer, "error") or dig(answer, 0, "error") or dig(answer, "choices", 0, "error") or answer
    message = error if isinstance(error, str) else dig(error, "message") or dig(error, "detail") or "no reply"
    code = dig(error, "code")
    if status < 300 and isinstance(code, int) and 400 <= code < 600:
        status = code
    clues = " ".join(str(part)[:2000] for part in (message, code, dig(error, "type"), dig(error, "param")) if part)
    return Failure(status, str(message), clues.lower(), _retry_after(headers))


def explain(failure: Failure, endpoint: Endpoint, offered: list[str]) -> ProviderError:
    """`offered` are the models that the server lists."""
    server, said = f"The model server at {address(endpoint)}", _quote(failure, endpoint)
    if failure.no_credit:
        return ProviderError(f"{server} says that the account has no credit ({said}): add some, or change provider.")
    if failure.bad_key or failure.status == 403:
        # Servers echo part of a wrong key, so their words are left out.
        cause = "refused the key" if endpoint.api_key.strip() else "wants a key"
        remedy = "set a valid one in OPENAI_API_KEY, or in the variable that the provider names"
        return ProviderError(f"{server} {cause} ({f'HTTP {failure.status}' if failure.bad_key else said}): {remedy}.")
    if failure.too_long:
        window = _WINDOW.search(failure.clues)
        sentence = f"{server} refused the prompt as too long ({said}): lower the provider's context window."
        return PromptTooLong(sentence, int(window[1]) if window else None)
    if failure.no_model and offered and endpoint.model not in offered:
        return ProviderError(f"{server} has no model {endpoint.model!r}: name one of {_nearest(endpoint, offered)}.")
    if failure.no_model:
        return ProviderError(f"{server} answered {said}: check the model's name and the base URL (most end in /v1).")
    if not failure.status:
        return ProviderError(f"{server} gave no answer ({said}): check that it is running, and check the base URL.")
    if failure.status == 429:
        wait = f"in {failure.retry_after:.0f} s" if failure.retry_after > 1 else "later"
        return ProviderError(f"{server} is limiting the rate of requests ({said}): try again {wait}.")
    remedy = "try again later" if failure.status >= 500 else "check the provider's base URL and model"
    return ProviderError(f"{server} answered {said}: {remedy}.")


def address(endpoint: Endpoint) -> str:
    """The base URL without any password or query."""
    parts = urlsplit(endpoint.base_url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _quote(failure: Failure, endpoint: Endpoint) -> str:
    text = _one_line(endpoint.without_key(failure.message)[:300]).rstrip(".")
    return f"HTTP {failure.status}, {text or 'nothing'}" if failure.status else text


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in storable(text)).split())


def _nearest(endpoint: Endpoint, offered: list[str]) -> str:
    from difflib import get_close_matches

    names = get_close_matches(endpoint.model, offered, n=10, cutoff=0)
    more = f" and {len(offered) - len(names)} more" if len(offered) > len(names) else ""
    return ", ".join(_one_line(name[:100]) for name in names) + more


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d{1,9}(\.\d+)?", value):
        return float(value)
    date = parsedate_tz(value)
    return max(0, mktime_tz(date) - time.time()) if date and date[0] < 10_000 else 0
