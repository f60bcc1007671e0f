"""Who may do what, and in which projects."""

from django.contrib.auth.models import AnonymousUser, User

from approvals.errors import Forbidden
from approvals.ledger.actors import Actor
from approvals.models import Member, Role

__all__ = ["Role", "may", "person_of", "require", "require_whole_ledger", "role_of", "visible_projects"]


def _member(user: User | AnonymousUser | None) -> Member | None:
    return getattr(user, "member", None)


def role_of(user: User | AnonymousUser) -> Role | None:
    if not user.is_active:
        return None
    if member := _member(user):
        return Role(member.role)
    return Role.ADMIN if user.is_superuser else None  # made by Django's own createsuperuser


def visible_projects(user: User | AnonymousUser) -> list[str] | None:
    """The names of the projects that a user is limited to, or None for all."""
    if role_of(user) is None:
        return []
    member = _member(user)
    return member.projects if member else None


def person_of(actor: Actor) -> str:
    """Equal for two actors that are known to be the same person."""
    member = _member(actor.user)
    return f"os:{member.os_name}" if member and member.os_name else f"{actor.kind}:{actor.name}"


def may(actor: Actor, *roles: str, project: str = "") -> bool:
    """Whether the actor has one of these roles (any, if none is named) in the project. An admin has them all."""
    if actor.kind in ("os", "system"):  # whoever can run commands in the home owns the database anyway
        return True
    if actor.kind == "outside":  # vouched for by the way in, such as a signed webhook, and only to submit
        return Role.SUBMITTER in roles
    if actor.user is None or (role := role_of(actor.user)) is None:
        return False
    projects = visible_projects(actor.user)
    in_reach = not project or projects is None or project in projects
    return in_reach and (not roles or role in (*roles, Role.ADMIN))


def require(actor: Actor, *roles: str, project: str = "") -> None:
    if not may(actor, *roles):
        needed = "the role " + " or ".join(dict.fromkeys([*roles, Role.ADMIN])) if roles else "a role"
        raise Forbidden(f"This needs {needed}, which {actor.name} does not have. Ask an admin.")
    if not may(actor, *roles, project=project):
        raise Forbidden(f"{actor.name} has no access to the project {project}. Ask an admin.")


def require_whole_ledger(actor: Actor) -> None:
    require(actor, Role.AUDITOR)
    if actor.user and visible_projects(actor.user) is not None:
        raise Forbidden(f"{actor.name} is limited to some projects, and the whole ledger tells of all. Ask an admin.")
