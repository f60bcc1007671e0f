"""Finding the approval that covers what a run is about to do."""

from typing import Any

from approvals.models import ApprovalRequest
from approvals.requests import digest_of
from runs.models import Run


def facts_for(run: Run, action: str, **change: Any) -> dict[str, Any]:
    """What an approval is bound to: the action, the change, the target and the policy version."""
    target = {"repo": run.project.repo, "branch": run.setup.branch}
    return {"action": action, "run": run.id, "target": target, "policy_version": run.version.number, "change": change}


def approvals(run: Run, kind: str) -> list[ApprovalRequest]:
    """Newest first. The digest is worked out again, so facts edited since the decision count for nothing."""
    found = ApprovalRequest.objects.filter(run=run.id, kind=kind, state="approved").order_by("-id")
    return [request for request in found if request.digest == digest_of(request.facts)]


def approval_of(run: Run, kind: str, facts: dict[str, Any]) -> ApprovalRequest | None:
    return next((request for request in approvals(run, kind) if request.digest == digest_of(facts)), None)
