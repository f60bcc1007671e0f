"""Who is calling, and how often they may."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from threading import BoundedSemaphore

from django.contrib.auth.models import User
from django.core.cache import cache
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import Throttled
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from approvals.tokens import authenticate

WINDOW_SECONDS = 10
LIMITS = {"reads": 2000, "writes": 500, "strangers": 100}  # in one window
MOST_SLOW_REQUESTS = 4
_slow_requests = BoundedSemaphore(MOST_SLOW_REQUESTS)


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, str] | None:
        scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
        user = authenticate(secret.strip()) if scheme.lower() == "bearer" else None
        return (user, sha256(secret.strip().encode()).hexdigest()) if user else None


def throttle(request: Request) -> None:
    """Counts in the web server's memory: for each token, or for each address that has none."""
    if request.auth:
        kind, caller = "reads" if request.method in SAFE_METHODS else "writes", request.auth
    else:
        kind, caller = "strangers", request.META.get("REMOTE_ADDR")
    window, elapsed = divmod(time.time(), WINDOW_SECONDS)
    counter = f"throttle:{kind}:{caller}:{window}"
    cache.add(counter, 0, timeout=10 * WINDOW_SECONDS)
    if cache.incr(counter) > LIMITS[kind]:
        raise Throttled(math.ceil(WINDOW_SECONDS - elapsed))


@contextmanager
def slow_request() -> Iterator[None]:
    """For work that may take minutes, which must not come to hold every thread of the web server."""
    if not _slow_requests.acquire(blocking=False):
        raise Throttled(5, f"{MOST_SLOW_REQUESTS} long requests are under way already.")
    try:
        yield
    finally:
        _slow_requests.release()
