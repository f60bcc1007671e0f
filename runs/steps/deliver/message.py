"""The message of a delivered commit."""

import re
import textwrap

from approvals.ledger.checkpoints import checkpoint
from approvals.models import ApprovalRequest
from runs.coding.secrets import mask
from runs.models import Attempt, Run
from sandbox.git.mirror import Mirror

_SKIPS_CHECKS = re.compile(r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]", re.IGNORECASE)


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
    # A goal must not be able to turn the repository's own checks off.
    return _SKIPS_CHECKS.sub(r"(\1)", f"{mask(run.title)}\n\n{goal}") + f"{lines}Ledger-Checkpoint: {checkpoint()}"


def checkpoint_in(run: Run, mirror: Mirror, commit: str) -> str:
    """Empty unless the commit has this run's `commit_message`."""
    lines = mirror.objects.read(commit).decode(errors="replace").split("\n")
    return lines[-2] if f"Autoplatform-Run: {run.id}" in lines else ""


def _approvers(run: Run, approval: ApprovalRequest | None) -> str:
    if approval is None:
        return f"policy version {run.version.number} (merge = {run.policy.merge})"
    decisions = approval.decisions.filter(decision="approve").order_by("id")
    return ", ".join(each.actor_name + (" (self-approved)" if each.self_approved else "") for each in decisions)
