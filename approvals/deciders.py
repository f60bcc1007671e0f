"""Who may decide a request."""

from collections.abc import Sequence

from django.contrib.auth.models import User

from approvals.errors import Conflict, Forbidden
from approvals.ledger.actors import Actor
from approvals.models import ApprovalRequest, Member
from approvals.roles import Role, may, person_of, require


def other_deciders(person: str, project: str, approvers: Sequence[str] = ()) -> list[str]:
    """The names of the users, this person aside, who could decide a request in the project."""
    # The first admin's account is made unasked; until somebody uses it, nobody is behind it.
    unclaimed = Member.objects.exclude(os_name="").filter(user__last_login=None, user__tokens=None)
    users = User.objects.select_related("member").exclude(pk__in=unclaimed.values("user")).order_by("username")
    return [
        actor.name
        for actor in map(Actor.of, users.filter(username__in=approvers) if approvers else users)
        if may(actor, Role.APPROVER, project=project) and person_of(actor) != person
    ]


def check_decider(request: ApprovalRequest, actor: Actor) -> None:
    """Raises the reason why this actor may not decide this request, if there is one."""
    if actor.kind not in ("user", "os"):
        raise Forbidden("Only a person can decide a request.")
    require(actor, Role.APPROVER, project=request.project)
    person = person_of(actor)
    if request.approvers and not _is_named(actor, request.approvers):
        raise Forbidden(f"The policy leaves this decision to {', '.join(request.approvers)}.", "not_named")
    if person == request.submitter_person and not request.self_approval:
        others = other_deciders(person, request.project, request.approvers)
        if others:
            how = " They can sign in, or put their token in AUTOPLATFORM_TOKEN." if actor.kind == "os" else ""
            raise Forbidden(f"You asked for this, so another must decide: {', '.join(others[:5])}.{how}", "own_request")
    if request.state == ApprovalRequest.State.PENDING and request.decisions.filter(person=person).exists():
        raise Conflict(f"You have approved this already; it needs {request.required} people.", "already_decided")


def _is_named(actor: Actor, approvers: Sequence[str]) -> bool:
    if actor.kind == "user":
        return actor.name in approvers
    return Member.objects.filter(os_name=actor.name, user__username__in=approvers, user__is_active=True).exists()
