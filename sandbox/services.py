"""Calling an outside service that needs a token, where any answer may be lost."""

from __future__ import annotations

import ipaddress
import os
import time
from collections.abc import Callable, Collection
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import httpx2

Found = TypeVar("Found")
PAUSES = (0.25, 1, 2, 4)
SECONDS = 70


class ServiceError(Exception):
    """The service refused. The message is fit to show, and never holds the token."""

    def __init__(self, sentence: str, status: int = 0, code: str = "") -> None:
        super().__init__(sentence)
        self.status, self.code = status, code


class Unavailable(ServiceError):
    """No usable answer for now. The call may or may not have had its effect."""

    def __init__(self, sentence: str, wait: float = 0) -> None:
        super().__init__(sentence)
        self.wait = wait


def may_carry_secrets(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        return parts.scheme == "https" or host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def required(variable: str, purpose: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value or not value.isascii() or not value.isprintable():
        raise ServiceError(f"Set the variable {variable} to {purpose}.")
    return value


@cache
def _client(pid: int) -> httpx2.Client:
    """One for each process: connections must not be shared across a fork."""
    import httpx2

    return httpx2.Client(timeout=httpx2.Timeout(SECONDS, connect=10), headers={"User-Agent": "autoplatform"})


class Service:
    name: str

    def __init__(self, url: str, token: str, headers: dict[str, str]) -> None:
        if not may_carry_secrets(url):
            raise ServiceError(f"A token is not sent over plain HTTP. Give {self.name}'s address as https://.")
        self.url, self._token, self._headers = url.rstrip("/"), token, headers

    def call(
        self, method: str, path: str, *, allowed: Collection[int] = (), repeatable: bool = True, **options: Any
    ) -> httpx2.Response:
        """Tries again through short troubles. Unless `repeatable`, only where the call surely had no effect."""
        for pause in PAUSES:
            try:
                return self._send(method, path, allowed, options)
            except Unavailable as trouble:
                if trouble.wait > PAUSES[-1] or not (repeatable or trouble.wait):
                    raise
                time.sleep(max(pause, trouble.wait))
        return self._send(method, path, allowed, options)

    def json(self, method: str, path: str, **options: Any) -> Any:
        return self.parse(self.call(method, path, **options))

    def parse(self, response: httpx2.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise ServiceError(f"{self.url} does not answer as {self.name} does. Check the address.") from None

    def wait_asked(self, response: httpx2.Response) -> float:
        """Above zero if the call was turned away by a rate limit."""
        asked = response.headers.get("retry-after", "")
        return max(float(asked), PAUSES[0]) if asked.isdecimal() else float(response.status_code == 429)

    def refusal(self, status: int, body: dict[str, Any]) -> tuple[str, str]:
        """The service's reason, and its code for it."""
        raise NotImplementedError

    def _send(self, method: str, path: str, allowed: Collection[int], options: dict[str, Any]) -> httpx2.Response:
        import httpx2

        url = path if "://" in path else self.url + path
        if urlsplit(url)[:2] != urlsplit(self.url)[:2]:
            raise ServiceError(f"{self.name} pointed to another host, to which the token is not sent.")
        try:
            response = _client(os.getpid()).request(method, url, headers=self._headers, **options)
        except httpx2.HTTPError as error:
            raise Unavailable(f"{self.name} did not answer at {self.url} ({type(error).__name__}).") from None
        status = response.status_code
        if response.is_success or status in allowed:
            return response
        if status in (403, 429) and (wait := self.wait_asked(response)):
            raise Unavailable(f"{self.name}'s rate limit is reached for {wait:.0f} s.", wait)
        if status == 408 or status >= 500:
            raise Unavailable(f"{self.name} is in trouble (status {status}).")
        body = self.parse(response) if response.text.startswith("{") else {}
        reason, code = self.refusal(status, body)
        sentence = f"{self.name} refused {method} {urlsplit(url).path} ({status}): {reason[:600]}"
        raise ServiceError(sentence.replace(self._token, "***"), status, code)


def once(find: Callable[[], Found | None], create: Callable[[], Found]) -> Found:
    """Creates a thing unless it is there, and looks again after any failure: the answer may be all that was lost."""
    pauses = iter(PAUSES)
    while (found := find()) is None:
        try:
            return create()
        except Unavailable as trouble:
            if trouble.wait or (pause := next(pauses, None)) is None:
                raise
            time.sleep(pause)
        except ServiceError:
            if (found := find()) is None:
                raise
            break
    return found
