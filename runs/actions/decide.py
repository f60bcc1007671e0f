"""A person's decision, and what follows from it for the run or the policy."""

from approvals import requests
from approvals.ledger.actors import Actor
from approvals.models import ApprovalRequest
from runs.actions.control import carry_on, find_run, grant_budget
from runs.actions.projects import settle_policy
from runs.learning import hooks as learning
from runs.models import Run
from runs.state import lifecycle


def decide(actor: Actor, request_id: int, decision: str, digest: str, comment: str = "") -> ApprovalRequest:
    request = requests.decide(request_id, actor, decision, digest, comment, settle)
    learning.after_decision(request)
    return request


def settle(request: ApprovalRequest, actor: Actor) -> None:
    """Runs in the transaction that settles the request, so no crash can come between the two."""
    if request.kind == "policy":
        return settle_policy(request, actor)
    run = find_run(request.run)
    comment = "\n".join(each.comment for each in request.decisions.order_by("id") if each.comment)
    learning.request_settled(run, request, actor)
    if request.state == "expired":
        lifecycle.end(
            run, Run.State.FAILED, "approval_expired", "Nobody decided in time. Resume the run to ask again.", actor
        )
    elif request.kind == "deploy":
        lifecycle.wake(run, request.state, actor)  # the merge stands, whatever the answer
    elif request.state == "rejected" or (request.state == "changes_requested" and request.kind == "budget"):
        lifecycle.end(run, Run.State.FAILED, "rejected", f"Rejected by {actor.name}. {comment}".strip(), actor)
    elif request.state == "changes_requested" or request.kind == "handover":
        carry_on(run, actor, comment)
    elif request.kind == "budget":
        grant_budget(run, actor, request)
    else:
        lifecycle.wake(run, "approved", actor)
    return None
