"""The way into the browser. There is no default password: a link that works once lets a user choose one."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode
from django.utils.text import slugify

from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from approvals.ledger.encoding import storable
from approvals.ledger.models import Event
from approvals.roles import Role, person_of, require
from approvals.users import add_user, admins

PATH = "welcome/"
MOST_FAILURES_A_MINUTE = 10  # on record for one name, or any stranger could fill the disk for good


def sign_in_path(user: User, actor: Actor) -> str:
    """A link's path, to follow settings.PUBLIC_URL. Good for three days, or until the user has signed in."""
    require(actor, Role.ADMIN)
    record("user.link_issued", actor, user=user.username)
    # Not reverse(): that would import every view into a command.
    account, token = urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)
    return f"/{PATH}{account}/{token}/"


def first_sign_in() -> str | None:
    """A way in for whoever started the platform, made an admin if there is none. None once an admin has a password."""
    starter = Actor.os_user()
    with writing():
        existing = admins()
        if any(admin.has_usable_password() for admin in existing):
            return None
        own = [admin for admin in existing if person_of(Actor.of(admin)) == person_of(starter)]
        if existing and not own:
            return None  # `adduser` has printed their links; this one would hand a named person's account to a log
        return sign_in_path(own[0] if own else _add_first_admin(starter), starter)


def _add_first_admin(starter: Actor) -> User:
    name = slugify(starter.name) or "owner"
    while User.objects.filter(username__iexact=name).exists():
        name += "-admin"
    user = add_user(name, Role.ADMIN, starter)
    user.member.os_name = starter.name
    user.member.save()
    return user


def record_sign_in(user: User, **signal: Any) -> None:
    record("user.signed_in", Actor.of(user))


def record_sign_out(user: User | None, **signal: Any) -> None:
    if user:
        record("user.signed_out", Actor.of(user))


def record_failure(credentials: Mapping[str, Any], **signal: Any) -> None:
    """A name that is nobody's may be a password typed in the wrong box, and the ledger never forgets."""
    name = storable(str(credentials.get("username", "")))
    user = name if User.objects.filter(username=name).exists() else None
    recent = Event.objects.since(timezone.now() - timedelta(minutes=1)).filter(kind="user.sign_in_failed")
    if sum(event.data["user"] == user for event in recent) < MOST_FAILURES_A_MINUTE:
        record("user.sign_in_failed", Actor("outside", "anonymous"), user=user)
