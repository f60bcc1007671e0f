"""API tokens: shown once, kept as hashes, expiring and revocable."""

import os
import secrets
from datetime import timedelta
from hashlib import sha256

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from approvals.errors import Forbidden, Invalid, NotFound
from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from approvals.models import Token
from approvals.roles import Role, may, require

PREFIX = "apt_"
DEFAULT_DAYS = 90
MOST_DAYS = 3650


def new_secret() -> str:
    return PREFIX + secrets.token_hex(32)


def digest_secret(secret: str) -> str:
    """A token is 256 random bits, so a slow password hash would add nothing but delay to every request."""
    return sha256(secret.encode(errors="replace")).hexdigest()


def _require_owner_or_admin(actor: Actor, user: User) -> None:
    if actor.user != user:
        require(actor, Role.ADMIN)


def issue_token(user: User, actor: Actor, name: str = "", days: int = DEFAULT_DAYS) -> tuple[Token, str]:
    """The new token's row, and its secret, which cannot be had again."""
    _require_owner_or_admin(actor, user)
    if not 1 <= days <= MOST_DAYS:
        raise Invalid(f"A token lasts from 1 to {MOST_DAYS} days.")
    if len(name) > 100 or not name.isprintable():
        raise Invalid("A token's name is one line of at most 100 characters.")
    secret = new_secret()
    expires_at = timezone.now() + timedelta(days)
    with writing():
        token = user.tokens.create(name=name, prefix=secret[:10], digest=digest_secret(secret), expires_at=expires_at)
        record("token.issued", actor, user=user.username, token=token.pk, expires_at=expires_at.isoformat())
    return token, secret


def revoke_token(token_id: int, actor: Actor) -> Token:
    with writing():
        token = Token.objects.select_related("user").filter(pk=token_id).first()
        if token is None:
            raise NotFound(f"There is no token {token_id}. `autoplatform token list` shows them.")
        _require_owner_or_admin(actor, token.user)
        if not token.revoked_at:
            token.revoked_at = timezone.now()
            token.save(update_fields=["revoked_at"])
            record("token.revoked", actor, user=token.user.username, token=token.pk)
    return token


def visible_tokens(actor: Actor) -> QuerySet[Token]:
    tokens = Token.objects.select_related("user").order_by("id")
    return tokens if may(actor, Role.ADMIN) else tokens.filter(user__username=actor.name)


def authenticate(secret: str) -> User | None:
    """One indexed query, which brings the user's role along."""
    token = Token.objects.select_related("user__member").filter(digest=digest_secret(secret)).first()
    return token.user if token and token.state == "active" and token.user.is_active else None


def terminal_actor() -> Actor:
    """The user whose token is in AUTOPLATFORM_TOKEN, else the operating-system user."""
    secret = os.environ.get("AUTOPLATFORM_TOKEN", "").strip()
    if not secret:
        return Actor.os_user()
    if user := authenticate(secret):
        return Actor.of(user)
    raise Forbidden("AUTOPLATFORM_TOKEN is unknown, expired or revoked. Set it to a valid token, or unset it.")
