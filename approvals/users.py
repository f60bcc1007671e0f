"""Adding users and changing what they may do. Users are never deleted: the ledger names them."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from approvals.errors import Conflict, Invalid, NotFound
from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from approvals.models import Member
from approvals.roles import Role, require, role_of


def find_user(name: str) -> User:
    user = User.objects.select_related("member").filter(username=name).first() if name.isprintable() else None
    if user is None:
        raise NotFound(f"There is no user {name}. `autoplatform user list` shows them.")
    return user


def add_user(name: str, role: str, actor: Actor, projects: Sequence[str] | None = None) -> User:
    """A user with no password; a sign-in link lets them choose one."""
    require(actor, Role.ADMIN)
    user = User(username=User.normalize_username(name), is_staff=True)
    user.set_unusable_password()
    try:
        user.clean_fields()
    except ValidationError:
        raise Invalid("A user's name has 1 to 150 letters, digits and @ . + - _, with no spaces.") from None
    with writing():
        if User.objects.filter(username__iexact=user.username).exists():
            raise Conflict(f"The user {name} exists already. `autoplatform token issue {name}` gives a new token.")
        user.save()
        _grant(user, role, projects, actor, "user.added")
    return user


def set_role(user: User, role: str, actor: Actor, projects: Sequence[str] | None = None) -> None:
    """Sets the role and the projects together; None is all projects."""
    require(actor, Role.ADMIN)
    with writing():
        if role != Role.ADMIN:
            _keep_an_admin(user, actor)
        _grant(user, role, projects, actor, "user.role_changed")


def set_active(user: User, active: bool, actor: Actor) -> None:
    """A disabled user's sessions and tokens stop working at once."""
    require(actor, Role.ADMIN)
    with writing():
        if not active:
            _keep_an_admin(user, actor)
        if User.objects.filter(pk=user.pk).exclude(is_active=active).update(is_active=active):
            record("user.enabled" if active else "user.disabled", actor, user=user.username)
        user.is_active = active


def admins() -> list[User]:
    return [user for user in User.objects.select_related("member") if role_of(user) == Role.ADMIN]


def _keep_an_admin(leaving: User, actor: Actor) -> None:
    if actor.kind == "user" and admins() == [leaving]:  # the terminal can always make another
        raise Conflict(f"{leaving.username} is the only admin. Make another admin first.")


def _grant(user: User, role: str, projects: Sequence[str] | None, actor: Actor, event: str) -> None:
    if role not in Role.values:
        raise Invalid(f"There is no role {role}. Choose from {', '.join(Role.values)}.")
    if role == Role.ADMIN and projects is not None:
        raise Invalid("An admin could lift any limit, so cannot be limited to projects. Choose another role.")
    if not all(name and name.isprintable() for name in projects or ()):
        raise Invalid("Give each project by its name.")
    grant = {"role": str(role), "projects": None if projects is None else sorted(set(projects))}
    user.member, _ = Member.objects.update_or_create(user=user, defaults=grant)
    record(event, actor, user=user.username, role=grant["role"], projects=grant["projects"])
