"""The life of an approval request. Only people approve: time and races never do."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.db.models import Q
from django.utils import timezone

from approvals.deciders import check_decider
from approvals.errors import Conflict, Invalid, NotFound, Refusal
from approvals.ledger.actors import SYSTEM, Actor
from approvals.ledger.append import record, writing
from approvals.ledger.encoding import canonical
from approvals.models import ApprovalRequest, Decision
from approvals.notifications import notify
from approvals.roles import person_of

State = ApprovalRequest.State
OnSettled = Callable[[ApprovalRequest, Actor], None]

LONGEST_COMMENT = 20_000
_REMIND_AFTER = 0.75  # of the time that a request is open
_OUTCOMES: dict[str, State] = {
    Decision.Choice.APPROVE: State.APPROVED,
    Decision.Choice.REJECT: State.REJECTED,
    Decision.Choice.REQUEST_CHANGES: State.CHANGES_REQUESTED,
}


def digest_of(facts: Mapping[str, Any]) -> str:
    return sha256(canonical(facts).encode()).hexdigest()


def open_request(
    *,
    kind: str,
    run: str,
    project: str,
    title: str,
    reasons: Sequence[str],
    facts: Mapping[str, Any],
    details: Mapping[str, Any],
    submitter: Actor,
    self_approval: bool,
    required: int = 1,
    approvers: Sequence[str] = (),
    expires_in: timedelta | None = None,
) -> ApprovalRequest:
    now = timezone.now()
    with writing():
        request = ApprovalRequest.objects.create(
            kind=kind,
            run=str(run),
            project=project,
            title=title,
            reasons=list(reasons),
            facts=facts,
            digest=digest_of(facts),
            details=details,
            submitter_name=submitter.name,
            submitter_person=person_of(submitter),
            self_approval=self_approval,
            required=required,
            approvers=list(approvers),
            remind_at=None if expires_in is None else now + expires_in * _REMIND_AFTER,
            expires_at=None if expires_in is None else now + expires_in,
        )
        _record("requested", request, SYSTEM, facts=facts, required=required, approvers=request.approvers)
        _notify("requested", request, "Approval needed")
    return request


def decide(
    request_id: int, actor: Actor, decision: str, digest: str, comment: str, on_settled: OnSettled
) -> ApprovalRequest:
    """Call this outside any transaction, or the event that records a refusal is rolled back with it."""
    with writing():
        request = ApprovalRequest.objects.filter(pk=request_id).first()
        if request is None:
            raise NotFound(f"There is no approval request {request_id}.")
        try:
            check_decider(request, actor)
            _check_decision(request, decision, digest, comment)
        except Refusal as error:
            refusal = error
            _record("refused", request, actor, code=refusal.code)
        else:
            _count(request, actor, decision, comment)
            if request.state != State.PENDING:
                on_settled(request, actor)
            return request
    raise refusal


def withdraw(run: str, actor: Actor) -> None:
    with writing():
        for request in ApprovalRequest.objects.filter(run=str(run), state=State.PENDING):
            _settle(request, State.WITHDRAWN, actor)


def expire_due(on_settled: OnSettled) -> None:
    """Ends the requests whose time is up, and reminds people of those whose time nearly is."""
    now = timezone.now()
    due = ApprovalRequest.objects.filter(Q(expires_at__lte=now) | Q(remind_at__lte=now), state=State.PENDING)
    for pk in list(due.values_list("pk", flat=True)):
        with writing():
            if not (request := due.filter(pk=pk).first()):
                continue  # a person, or another host's sweep, came first
            if _is_overdue(request):
                _settle(request, State.EXPIRED, SYSTEM)
                on_settled(request, SYSTEM)
            else:
                due.filter(pk=pk).update(remind_at=None)
                _record("reminded", request, SYSTEM)
                _notify("reminded", request, "Approval still needed")


def _is_overdue(request: ApprovalRequest) -> bool:
    return request.expires_at is not None and request.expires_at <= timezone.now()


def _check_decision(request: ApprovalRequest, decision: str, digest: str, comment: str) -> None:
    if decision not in _OUTCOMES:
        raise Invalid(f"A decision is one of {', '.join(_OUTCOMES)}.")
    if request.state != State.PENDING or _is_overdue(request):
        state = State.EXPIRED if request.state == State.PENDING else State(request.state)
        raise Conflict(f"Request {request.pk} is no longer pending ({state.label.lower()}).", "not_pending")
    if digest != request.digest:
        raise Conflict("That digest is not this request's. Read the request again, then decide.", "digest_differs")
    if decision == Decision.Choice.REQUEST_CHANGES and not comment.strip():
        raise Invalid("Say in the comment what should change.")
    if len(comment) > LONGEST_COMMENT:
        raise Invalid(f"A comment has at most {LONGEST_COMMENT} characters.")


def _count(request: ApprovalRequest, actor: Actor, decision: str, comment: str) -> None:
    person, text = person_of(actor), comment.replace("\0", "").encode(errors="replace")
    own = person == request.submitter_person
    request.decisions.create(
        actor_kind=actor.kind,
        actor_name=actor.name,
        person=person,
        decision=decision,
        comment=text.decode(),
        self_approved=own,
    )
    _record("decided", request, actor, decision=decision, self_approved=own, comment=sha256(text).hexdigest())
    if decision != Decision.Choice.APPROVE or request.decisions.count() >= request.required:
        _settle(request, _OUTCOMES[decision], actor)


def _settle(request: ApprovalRequest, state: State, actor: Actor) -> None:
    request.state, request.settled_at = state.value, timezone.now()
    request.save(update_fields=["state", "settled_at"])
    _record(state.value, request, actor)
    _notify(state.value, request, str(state.label))


def _record(what: str, request: ApprovalRequest, actor: Actor, **data: Any) -> None:
    data |= {"request": request.pk, "subject": request.kind, "digest": request.digest}
    record(f"approval.{what}", actor, run=request.run, project=request.project, **data)


def _notify(what: str, request: ApprovalRequest, heading: str) -> None:
    lines = [f"Request {request.pk} ({request.kind}), from {request.submitter_name}.", *request.reasons]
    if request.state == State.PENDING and request.expires_at:
        lines.append(f"It expires on {request.expires_at:%Y-%m-%d at %H:%M} UTC.")
    title = f"{heading}: {request.title}"
    notify(f"approval.{what}", project=request.project, run=request.run, title=title, body="\n".join(lines))
