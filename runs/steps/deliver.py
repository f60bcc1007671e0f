"""Delivering the verified result: merged into the project's branch, or left on a branch of its own."""

from runs import deliveries
from runs.coding.secrets import mask
from runs.delivery.repository import Blocked, Moved
from runs.models import Delivery, Run
from runs.outcomes import Ask, Done, Fail, Hold, Next, Outcome, Rework
from runs.steps.deliver_consent import consent
from runs.steps.deliver_message import commit_message
from runs.workbench import Workbench
from sandbox.git.mirror import Conflict

MOST_DIFF_CHARACTERS = 12_000


def deliver(bench: Workbench) -> Outcome:
    run, lease = bench.run, bench.lease
    assert lease
    if run.replay_of:
        return _compare(bench, run.replay_of)
    merging = run.policy.merge != "never"
    kind = Delivery.Kind.MERGE if merging else Delivery.Kind.BRANCH
    if begun := run.deliveries.filter(kind=kind).exclude(state=Delivery.State.FAILED).last():
        return _carry_out(bench, begun)
    if merging and (tip := bench.repository.fetch(run.setup.branch)) != run.base:
        return follow_target(bench, tip)
    approval = consent(bench)
    if isinstance(approval, Ask):
        return approval
    commit = bench.commit(bench.tree(run.head), run.base, commit_message(run, approval))
    target = run.setup.branch if merging else run.branch
    delivery = deliveries.intend(lease, run, kind, target=target, commit=commit, expected=run.base, approval=approval)
    return _carry_out(bench, delivery)


def _carry_out(bench: Workbench, delivery: Delivery) -> Outcome:
    lease, merging = bench.lease, delivery.kind == Delivery.Kind.MERGE
    assert lease
    done = Done(delivery.commit, f"{'Merged into' if merging else 'Left on the branch'} {delivery.target}.")
    if delivery.state == Delivery.State.DONE:
        return done
    bench.tree(delivery.commit)
    try:
        if merging:
            bench.repository.land(delivery.target, delivery.commit, delivery.expected)
        else:
            deliveries.publish(bench, delivery)
    except Blocked as obstacle:
        deliveries.conclude(lease, delivery, Delivery.State.FAILED, str(obstacle))
        return Hold("checkout_in_the_way", f"{obstacle} Then resume the run.")
    except Moved:
        deliveries.conclude(lease, delivery, Delivery.State.FAILED, f"{delivery.target} had moved.")
        if merging:
            return follow_target(bench, bench.repository.fetch(delivery.target))
        return Hold("branch_taken", f"Someone else has put work on {delivery.target}. Rename it, then resume the run.")
    deliveries.conclude(lease, delivery, Delivery.State.DONE)
    return done


def follow_target(bench: Workbench, tip: str) -> Next | Rework:
    """The target has moved: merge the change onto it and verify again. The builder redoes files that conflict."""
    run = bench.run
    if run.reverts_id:
        return Next("rebased", Run.Stage.REVERT, {"base": tip, "commit": ""})
    base, tree, onto = bench.tree(run.base), bench.tree(run.head), bench.tree(tip)
    try:
        head = bench.commit(bench.mirror.replay(base, tree, onto), tip, run.title)
    except Conflict:
        disturbed = {path for path, _, _ in onto.differences(base)}
        changes = list(tree.differences(base))
        lost = {path: entry for path, _, entry in changes if path in disturbed}
        kept = onto.with_entries({path: entry for path, _, entry in changes if path not in lost})
        diff = mask(base.with_entries(lost).diff_since(base))[:MOST_DIFF_CHARACTERS]
        feedback = f"Other commits changed {', '.join(lost)}. Make this part of your change again on them:\n{diff}"
        return Rework(feedback, run.targets, {"base": tip, "head": bench.commit(kept, tip, run.title)})
    return Next("rebased", Run.Stage.VERIFY, {"base": tip, "head": head, "commit": ""})


def _compare(bench: Workbench, original: Run) -> Done | Fail:
    """A replay delivers nothing."""
    tree, recorded = bench.tree(bench.run.head), bench.tree(original.commit)
    if tree == recorded:
        return Done(bench.run.head, f"The replay made the same tree as {original}: {tree.id}.")
    return Fail("replay_differs", f"The replay made tree {tree.id}, but {original} made {recorded.id}.")
