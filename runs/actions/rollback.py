"""Taking a deployment back."""

from django.utils import timezone

from approvals.errors import Conflict, NotFound
from approvals.ledger.actors import Actor
from approvals.ledger.append import writing
from approvals.roles import Role, require
from runs.actions.control import find_run
from runs.effects import deployments
from runs.models import Artifact, Delivery, Run
from runs.state.transitions import move


def roll_back(actor: Actor, delivery_id: int, **fields: object) -> Delivery:
    """Turns round a deployment under way, or deploys again what a finished one replaced. That was approved before."""
    with writing():
        deployment = Delivery.objects.select_related("run__project").filter(pk=delivery_id).first()
        if deployment is None:
            raise NotFound(f"There is no delivery {delivery_id}.")
        if deployment.run is None:
            raise Conflict(why_not(deployment))
        project = deployment.run.project
        require(actor, Role.APPROVER, project=project.name)
        if obstacle := why_not(deployment):
            raise Conflict(obstacle)
        if deployment.state == Delivery.State.INTENDED:
            deployments.retreat(deployment, f"Rolled back by {actor.name}.", actor)
            return deployment
        if deployments.is_busy(project.pk):
            raise Conflict("Another deployment is under way. Roll that one back, or wait for its end.")
        earlier = _earlier(deployment)
        assert earlier
        run = Run.objects.create(
            project=project,
            version=project.version,
            goal=f"Roll back from {deployment.commit[:10]} to {earlier.commit[:10]}",
            fingerprint=f"{Run.ROLLBACK}{deployment.pk}",
            stage=Run.Stage.RELEASE,
            submitter_kind=actor.kind,
            submitter_name=actor.name,
            submitter_user=actor.user,
            **fields,
        )
        facts = {"goal": Artifact.store(run.goal).digest, "policy_version": run.version.number, "undoes": deployment.pk}
        move(run, "submitted", actor, facts=facts, state=Run.State.QUEUED, due_at=timezone.now())
        again = {"commit": earlier.commit, "settings": earlier.settings, "approval": earlier.approval}
        return deployments.begin(run, Delivery.Kind.ROLLBACK, actor, restores=earlier, **again)


def roll_back_run(actor: Actor, run_id: str, **fields: object) -> Run:
    """Returns the run to follow."""
    deployment = find_run(run_id).deliveries.filter(kind__in=Delivery.DEPLOYMENTS).last()
    if deployment is None:
        raise Conflict(f"Run {run_id} deployed nothing. To take a merged change out again, revert it.")
    return roll_back(actor, deployment.pk, **fields).its_run


def why_not(deployment: Delivery) -> str:
    """Empty if it can be rolled back."""
    if deployment.kind not in Delivery.DEPLOYMENTS:
        return "Only a deployment can be rolled back. To take a merged change out again, revert its run."
    if deployment.state == Delivery.State.INTENDED:
        if deployment.its_run.state not in Run.ACTIVE:
            return f"{deployment.run} broke off in the middle of this deployment. Resume it first."
        turned = deployment.step in (Delivery.Step.SWITCH_BACK, Delivery.Step.REMOVE)
        return "It is being taken back already." if turned else ""
    if deployment != Delivery.objects.serving(deployment.its_run.project_id):
        return "This version does not have the traffic. Roll back the one that does."
    return "" if _earlier(deployment) else "There is no earlier version to go back to."


def _earlier(deployment: Delivery) -> Delivery | None:
    """A second rollback goes further back, not to the version that the first one fled."""
    while deployment.restores:
        deployment = deployment.restores
    return deployment.replaces
