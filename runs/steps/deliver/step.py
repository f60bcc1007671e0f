"""Delivering the verified result: merged into the project's branch, or left on a branch of its own."""

from runs.delivery.repository import Blocked, Moved
from runs.effects import deliveries
from runs.models import Delivery, Run
from runs.state.outcomes import Ask, Done, Fail, Hold, Outcome
from runs.steps.deliver.consent import consent
from runs.steps.deliver.github import through_github
from runs.steps.deliver.message import commit_message
from runs.steps.deliver.release import merged
from runs.steps.deliver.target import branch_taken, follow_target
from runs.work.workbench import Workbench


def deliver(bench: Workbench) -> Outcome:
    run, lease = bench.run, bench.lease
    assert lease
    if run.replay_of:
        return _compare(bench, run.replay_of)
    if run.policy.github:
        return through_github(bench, run.policy.github)
    merging = run.policy.merge != "never"
    kind = Delivery.Kind.MERGE if merging else Delivery.Kind.BRANCH
    if begun := run.deliveries.filter(kind=kind).standing().last():
        if merging or bench.tree(begun.commit) == bench.tree(run.head):
            return _carry_out(bench, begun)
        if begun.state == Delivery.State.INTENDED:
            deliveries.conclude(lease, begun, Delivery.State.FAILED, "The run has made another result since.")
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
    done: Outcome = Done(delivery.commit, f"Left on the branch {delivery.target}.")
    if merging:
        done = merged(bench.run, delivery.commit, f"Merged into {delivery.target}.")
    if delivery.state == Delivery.State.DONE:
        return done
    try:
        if merging:
            bench.tree(delivery.commit)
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
        return branch_taken(bench.run)
    deliveries.conclude(lease, delivery, Delivery.State.DONE)
    return done


def _compare(bench: Workbench, original: Run) -> Done | Fail:
    """A replay delivers nothing."""
    tree, recorded = bench.tree(bench.run.head), bench.tree(original.commit)
    if tree == recorded:
        return Done(bench.run.head, f"The replay made the same tree as {original}: {tree.id}.")
    return Fail("replay_differs", f"The replay made tree {tree.id}, but {original} made {recorded.id}.")
