"""Whether a verified result may be delivered, and on whose word."""

from typing import Any

from approvals.models import ApprovalRequest
from runs.models import Artifact
from runs.state.consent import approval_of, approvals, facts_for
from runs.state.outcomes import Ask
from runs.state.transitions import note
from runs.work.assessment import Assessment, cleaned
from runs.work.workbench import Workbench
from sandbox.git.mirror import Conflict
from sandbox.git.tree import Tree

KIND = "merge"


def consent(bench: Workbench) -> ApprovalRequest | Ask | None:
    """The approval that covers the result, the request to make for one, or None where policy needs none."""
    run = bench.run
    concerns = Assessment.model_validate(run.assessment).verdict.reasons
    refusals = ApprovalRequest.objects.filter(run=run.id, kind=KIND, state__in=("rejected", "changes_requested"))
    if refusal := refusals.order_by("id").last():
        concerns.append(f"A person turned down an earlier result of this run (request {refusal.pk}).")
    if not concerns and run.policy.merge != "approval":
        return None
    base, tree = bench.tree(run.base), bench.tree(run.head)
    action = "branch" if run.policy.merge == "never" else "merge"
    facts = facts_for(run, action, base=run.base, commit=run.head, tree=tree.id)
    if approval := approval_of(run, KIND, facts) or _carried_forward(bench, facts, concerns):
        return approval
    details = {
        "diff": Artifact.store(tree.diff_since(base)).digest,
        "files": cleaned([path for path, _, _ in tree.differences(base)]),
        "assessment": run.assessment,
    }
    reasons = concerns or ["This project's policy has a person approve every merge."]
    return Ask(KIND, f"{'Merge' if action == 'merge' else 'Accept'}: {run.title}", reasons, facts, details)


def _carried_forward(bench: Workbench, facts: dict[str, Any], concerns: list[str]) -> ApprovalRequest | None:
    """The latest approval, if only the target has moved: a clean merge of the same change, with no new concern."""
    run = bench.run
    approval = next(iter(approvals(run, KIND)), None)
    if not approval or {**approval.facts, "change": facts["change"]} != facts or not {*concerns} <= {*approval.reasons}:
        return None
    old_base, old_tree = (bench.tree(approval.facts["change"][name]) for name in ("base", "commit"))
    base, tree = bench.tree(run.base), bench.tree(run.head)
    try:
        if bench.mirror.replay(old_base, old_tree, base) != tree or _lines(old_base, old_tree) != _lines(base, tree):
            return None
    except Conflict:
        return None
    assert bench.lease
    with bench.lease.writing():
        note(run, "approval.carried", request=approval.pk, approved_tree=old_tree.id, tree=tree.id)
    return approval


def _lines(base: Tree, tree: Tree) -> list[str]:
    """A diff without what shifts when other commits land: context, line numbers and blob ids."""
    return [line for line in tree.diff_since(base).split("\n") if not line.startswith((" ", "@@", "index ", "\\"))]
