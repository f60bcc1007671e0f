"""The message of a delivered commit."""

import textwrap

from approvals.ledger.checkpoints import checkpoint
from approvals.models import ApprovalRequest
from runs.coding.secrets import mask
from runs.models import Attempt, Run
from sandbox.git.mirror import Mirror


def commit_message(run: Run, approval: ApprovalRequest | None, *, decided: bool = True) -> str:
    """A pull request's commit is made before anyone has `decided`; its merge names who did."""
    models = run.calls.filter(state="answered").order_by("role", "model").values_list("role", "model").distinct()
    trailers = {
        "Autoplatform-Run": run.id,
        "Attempts": Attempt.objects.filter(phase__run=run, chosen=True).count(),
        "Score": "not scored" if run.score is None else f"{run.score:g}/10",
        "Models": ", ".join(f"{model} ({role})" for role, model in models) or "none",
        "Submitted-by": run.submitter_name,
        **({"Approved-by": _approvers(run, approval)} if decided else {}),
    }
    # Indented, so that no line of a goal can pass for a trailer.
    goal = "" if run.goal == run.title else "Goal:\n" + textwrap.indent(mask(run.goal), "    ") + "\n\n"
    lines = "".join(f"{name}: {' '.join(str(value).split())}\n" for name, value in trailers.items())
    return f"{mask(run.title)}\n\n{goal}{lines}{checkpoint().trailer()}"


def is_described(run: Run, mirror: Mirror, commit: str) -> bool:
    return f"\nAutoplatform-Run: {run.id}\n".encode() in mirror.objects.read(commit)


def _approvers(run: Run, approval: ApprovalRequest | None) -> str:
    if approval is None:
        return f"policy version {run.version.number} (merge = {run.policy.merge})"
    decisions = approval.decisions.filter(decision="approve").order_by("id")
    return ", ".join(each.actor_name + (" (self-approved)" if each.self_approved else "") for each in decisions)
