"""Recording effects outside the platform: as intended first, then as done or failed."""

from typing import Any

from django.utils import timezone

from runs.leases import Lease
from runs.models import Delivery, Run
from runs.models.fields import storable
from runs.transitions import note
from runs.workbench import Workbench


def intend(lease: Lease[Any], run: Run, kind: Delivery.Kind, **fields: Any) -> Delivery:
    with lease.writing():
        delivery = Delivery.objects.create(run=run, kind=kind, **fields)
        _note(delivery)
    return delivery


def conclude(lease: Lease[Any], delivery: Delivery, state: Delivery.State, detail: str = "") -> None:
    with lease.writing():
        delivery.state, delivery.detail, delivery.finished_at = state, storable(detail), timezone.now()
        delivery.save()
        _note(delivery)


def publish(bench: Workbench, delivery: Delivery) -> None:
    """Move the run's own branch, unless someone else has put work on it."""
    ours = set(bench.run.deliveries.filter(target=delivery.target).values_list("commit", flat=True))
    bench.repository.publish(delivery.target, delivery.commit, ours)


def _note(delivery: Delivery) -> None:
    note(
        delivery.run,
        f"delivery.{delivery.state}",
        delivery=delivery.pk,
        action=str(delivery.kind),
        target=delivery.target,
        commit=delivery.commit,
        approval=delivery.approval_id,
    )
