"""What starting a deployment and rolling one back have in common. All of it runs under the write lock."""

from typing import Any

from django.utils import timezone

from approvals.ledger.actors import SYSTEM, Actor
from runs.coding.secrets import mask
from runs.effects.deliveries import put_on_record
from runs.models import Delivery, Run
from runs.text import storable

Step = Delivery.Step


def is_busy(project_id: int) -> bool:
    """One at a time in a project. One that its run has given up on must not hold back the rest."""
    for other in Delivery.objects.under_way(project_id).select_related("run__project"):
        if other.its_run.state in Run.LIVE:
            return True
        other.state, other.finished_at = Delivery.State.FAILED, timezone.now()
        other.detail += f"\nAbandoned. Version {other.target} may still be running."
        other.save()
        put_on_record(other)
    return False


def begin(run: Run, kind: Delivery.Kind, actor: Actor = SYSTEM, **fields: Any) -> Delivery:
    old = Delivery.objects.serving(run.project_id)
    name = f"run-{run.id}-{run.deliveries.filter(kind=kind).count() + 1}"
    slot = 1 - old.slot if old else 0
    deployment = run.deliveries.create(kind=kind, target=name, step=Step.START, replaces=old, slot=slot, **fields)
    put_on_record(deployment, actor=actor)
    return deployment


def take_step(deployment: Delivery, step: Delivery.Step, actor: Actor = SYSTEM) -> None:
    deployment.step = step
    deployment.save(update_fields=["step", "detail"])
    put_on_record(deployment, str(step), actor)


def retreat(deployment: Delivery, reason: str, actor: Actor = SYSTEM) -> bool:
    """Turns it round, unless it has turned already."""
    deployment.refresh_from_db()
    if deployment.step in (Step.SWITCH_BACK, Step.REMOVE):
        return False
    deployment.detail = storable(mask(reason))
    had_traffic = deployment.step in (Step.SWITCH, Step.WATCH)
    take_step(deployment, Step.SWITCH_BACK if had_traffic else Step.REMOVE, actor)
    return True
