"""Taking a delivered run's change out again. Its tests will fail anew, so a person always decides."""

from runs.coding.gate import Verdict
from runs.models import Run
from runs.state.outcomes import Fail, Next
from runs.work.judging import claim_on, judge
from runs.work.workbench import Workbench
from sandbox.git.mirror import Conflict


def revert(bench: Workbench) -> Next | Fail:
    run, original = bench.run, bench.run.reverts
    assert original, "only a run that reverts another has this stage"
    base = bench.tree(run.base)
    if not bench.mirror.is_ancestor(original.commit, run.base):
        return Fail("no_change", f"{original.commit[:10]} is not on {run.setup.branch}, so there is nothing to revert.")
    try:
        tree = bench.mirror.replay(bench.tree(original.commit), bench.tree(original.base), base)
    except Conflict as conflict:
        return Fail(
            "conflict", f"Later commits also changed {', '.join(conflict.paths)}. Submit the reversal as a goal."
        )
    if tree == base:
        return Fail("no_change", f"The change of {original} has already been taken out.")
    assessment = judge(bench, run.test_command, claim_on(bench, base, bench.baseline(base, run.test_command), []), tree)
    reasons = [f"This reverts {original}."]
    if broken := assessment.evidence.broken:
        reasons.append(f"Tests that pass now and will not afterwards: {len(broken)}.")
    assessment.verdict = Verdict(action="ask", cause="", feedback="", reasons=reasons)
    head = bench.commit(tree, run.base, run.title)
    fields = {"head": head, "commit": head, "assessment": assessment.stored()}
    return Next("verified", Run.Stage.DELIVER, fields, {"tree": tree.id})
