"""A request with an Idempotency-Key is carried out at most once; sent again, it gets the first answer."""

import json
from datetime import timedelta
from hashlib import sha256

from django.contrib.auth.models import User
from django.http import HttpRequest
from django.utils import timezone
from rest_framework.response import Response
from rest_framework.utils.encoders import JSONEncoder

from approvals.errors import Conflict, Invalid
from approvals.ledger.append import writing
from runs.models import IdempotencyKey

HEADER = "Idempotency-Key"
KEPT_FOR = timedelta(hours=24)


class Answered(Exception):
    def __init__(self, earlier: IdempotencyKey) -> None:
        self.response = Response(json.loads(earlier.answer), earlier.status, headers={"Idempotent-Replayed": "true"})


def claim(request: HttpRequest, user: User) -> IdempotencyKey | None:
    key = request.headers.get(HEADER)
    if not key:
        return None
    if len(key) > 200 or not key.isprintable():
        raise Invalid(f"{HEADER} must be one line of at most 200 characters, such as a UUID.")
    fingerprint = sha256(f"{request.method} {request.get_full_path()}\n".encode() + request.body).hexdigest()
    with writing():
        IdempotencyKey.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
        row, new = IdempotencyKey.objects.get_or_create(user=user, key=key, defaults={"fingerprint": fingerprint})
    if new:
        return row
    if row.fingerprint != fingerprint:
        raise Conflict(f"That {HEADER} was used for another request. Use a new one.", "key_reused")
    if row.status is None:
        message = f"The first request with that {HEADER} is under way, or was cut off. Wait, or look for its result."
        raise Conflict(message, "in_progress")
    raise Answered(row)


def settle(row: IdempotencyKey, response: Response, secrets: tuple[str, ...]) -> None:
    """A refusal did nothing, so its key is free again. After a server error nobody knows, so the key stays taken."""
    if response.status_code < 400:
        answer = response.data and {name: None if name in secrets else value for name, value in response.data.items()}
        row.status, row.answer = response.status_code, json.dumps(answer, cls=JSONEncoder)
        row.save()
    elif response.status_code < 500:
        row.delete()
