"""After the merge: a version tag, and a deployment that has an approval of its own."""

from approvals.models import ApprovalRequest
from runs.coding.secrets import mask
from runs.delivery.errors import Moved, RepositoryError
from runs.delivery.rules import TagRules
from runs.effects import deliveries, deployments
from runs.models import Artifact, Delivery, Run
from runs.state.consent import approval_of, facts_for
from runs.state.leases import Lease
from runs.state.outcomes import Ask, Done, Fail, Later, Next, Outcome
from runs.steps.deliver.deployment import roll
from runs.work.workbench import Workbench
from sandbox.services import Unavailable

KIND = "deploy"
TURN_SECONDS = 2


def merged(run: Run, commit: str, detail: str) -> Next | Done:
    if run.policy.tag or run.policy.deploy:
        return Next("merged", Run.Stage.RELEASE, {"commit": commit})
    return Done(commit, detail)


def release(bench: Workbench) -> Outcome:
    run, lease = bench.run, bench.lease
    assert lease
    latest = run.deliveries.filter(kind__in=Delivery.DEPLOYMENTS).last()
    if latest and latest.kind == Delivery.Kind.ROLLBACK:
        return roll(lease, latest)
    story = f"Merged into {run.setup.branch}."
    if run.policy.tag:
        try:
            story += f" Tagged {_tag(bench, lease, run.policy.tag).target}."
        except Moved:
            return Later(0)  # someone else took that number
        except Unavailable as error:
            return Fail("repository_error", f"{story} It could not be tagged. {error} Then resume the run.")
    if not run.policy.deploy:
        return Done(run.commit, story)
    outcome = roll(lease, latest) if latest and latest.state != Delivery.State.FAILED else _deploy(bench, lease)
    return Done(run.commit, f"{story} {outcome.detail}") if isinstance(outcome, Done) else outcome


def _tag(bench: Workbench, lease: Lease[Run], rules: TagRules) -> Delivery:
    run = bench.run

    def push(tag: Delivery) -> None:
        bench.tree(tag.commit)
        message = f"{tag.target}: {mask(run.title)}\n\nAutoplatform-Run: {run.id}"
        try:
            bench.repository.tag(tag.target, tag.commit, message, tag.created_at.timestamp())
        except RepositoryError as error:  # it may be there, and a new intent would take a second number
            raise Unavailable(str(error)) from None

    begun = run.deliveries.filter(kind=Delivery.Kind.TAG).standing().last()
    name = begun.target if begun else rules.following(bench.repository.tags())
    return deliveries.carry_out(lease, run, Delivery.Kind.TAG, push, target=name, commit=run.commit)


def _deploy(bench: Workbench, lease: Lease[Run]) -> Outcome:
    run, target = bench.run, bench.run.policy.deploy
    assert target
    # Each try needs its own approval: the last one failed, or was rolled back.
    tries = run.deliveries.filter(kind=Delivery.Kind.DEPLOY).count()
    serving = Delivery.objects.serving(run.project_id)
    # After a rollback, more would go live than an earlier request showed: the very change that was taken back.
    done = Delivery.objects.filter(run__project=run.project_id, state=Delivery.State.DONE)
    rollbacks = done.filter(kind=Delivery.Kind.ROLLBACK).count()
    facts = facts_for(run, KIND, commit=run.commit, tries=tries, rollbacks=rollbacks)
    bench.repository.fetch(run.setup.branch)
    if serving and bench.mirror.is_ancestor(run.commit, serving.commit):
        return Done(run.commit, f"{serving.commit[:10]}, which includes it, is deployed already.")
    asked = ApprovalRequest.objects.filter(run=run.id, kind=KIND).last()
    if asked and asked.state in ("rejected", "changes_requested"):
        return Done(run.commit, "Its deployment was declined.")
    if not (approval := approval_of(run, KIND, facts)):
        return _ask(bench, facts, serving)
    with lease.writing():
        if deployments.is_busy(run.project_id) or Delivery.objects.serving(run.project_id) != serving:
            return Later(TURN_SECONDS)
        deployment = deployments.begin(
            run, Delivery.Kind.DEPLOY, commit=run.commit, approval=approval, settings=target.stored()
        )
    return roll(lease, deployment)


def _ask(bench: Workbench, facts: dict[str, object], serving: Delivery | None) -> Ask:
    """Shows all that would go live, which may be more than this run's change."""
    run = bench.run
    old = serving.commit if serving and bench.mirror.has(serving.commit) else run.base
    diff = Artifact.store(bench.tree(run.commit).diff_since(bench.tree(old)))
    reason = f"Deploy {run.commit[:10]} " + (
        f"in place of {serving.commit[:10]}." if serving else "as the first version."
    )
    return Ask(KIND, f"Deploy: {run.title}", [reason], facts, {"diff": diff.digest})
