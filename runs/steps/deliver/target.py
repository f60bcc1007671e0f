"""What follows when someone else has moved a branch."""

from runs.coding.secrets import mask
from runs.models import Run
from runs.state.outcomes import Hold, Next, Rework
from runs.work.workbench import Workbench
from sandbox.git.mirror import Conflict

MOST_DIFF_CHARACTERS = 12_000


def branch_taken(run: Run) -> Hold:
    return Hold("branch_taken", f"Someone else has put work on {run.branch}. Rename it, then resume the run.")


def follow_target(bench: Workbench, tip: str) -> Next | Rework:
    """The target has moved: merge the change onto it and verify again. The builder redoes files that conflict."""
    run = bench.run
    if run.reverts_id:
        return Next("rebased", Run.Stage.REVERT, {"base": tip, "commit": ""})
    base, tree, onto = bench.tree(run.base), bench.tree(run.head), bench.tree(tip)
    try:
        head = bench.commit(bench.mirror.replay(base, tree, onto), tip, run.title)
    except Conflict:
        kept = onto.with_undisturbed(base, tree)
        lost = {path: entry for path, _, entry in tree.differences(base) if kept.entry(path) != entry}
        diff = mask(base.with_entries(lost).diff_since(base))[:MOST_DIFF_CHARACTERS]
        feedback = f"Other commits changed {', '.join(lost)}. Make this part of your change again on them:\n{diff}"
        return Rework(feedback, run.targets, {"base": tip, "head": bench.commit(kept, tip, run.title)})
    return Next("rebased", Run.Stage.VERIFY, {"base": tip, "head": head, "commit": ""})
