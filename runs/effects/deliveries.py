"""Recording effects outside the platform: as intended first, then as done or failed."""

from collections.abc import Callable
from typing import Any

from django.utils import timezone

from approvals.ledger.actors import SYSTEM, Actor
from runs.coding.secrets import mask
from runs.delivery.errors import Blocked, Moved, RepositoryError
from runs.models import Delivery, Run
from runs.state.leases import Lease
from runs.state.transitions import note
from runs.text import storable
from runs.work.workbench import Workbench
from sandbox.services import ServiceError, Unavailable


def intend(lease: Lease[Any], run: Run, kind: Delivery.Kind, **fields: Any) -> Delivery:
    with lease.writing():
        delivery = Delivery.objects.create(run=run, kind=kind, **fields)
        put_on_record(delivery)
    return delivery


def conclude(lease: Lease[Any], delivery: Delivery, state: Delivery.State, detail: str = "") -> None:
    with lease.writing():
        delivery.state, delivery.detail, delivery.finished_at = state, storable(mask(detail)), timezone.now()
        delivery.save()
        put_on_record(delivery)


def carry_out(
    lease: Lease[Any], run: Run, kind: Delivery.Kind, act: Callable[[Delivery], object], **what: Any
) -> Delivery:
    """Does what has not been done yet. `act` must look before it acts, and may fill in fields of the delivery."""
    delivery = run.deliveries.filter(kind=kind, **what).standing().last() or intend(lease, run, kind, **what)
    if delivery.state == Delivery.State.INTENDED:
        try:
            act(delivery)
        except Unavailable:
            raise  # it may have happened, so it stays intended
        except (ServiceError, RepositoryError, Moved, Blocked) as error:
            conclude(lease, delivery, Delivery.State.FAILED, str(error))
            raise
        conclude(lease, delivery, Delivery.State.DONE)
    return delivery


def publish(bench: Workbench, delivery: Delivery) -> None:
    """Move the run's own branch, unless someone else has put work on it."""
    ours = set(bench.run.deliveries.filter(target=delivery.target).values_list("commit", flat=True))
    bench.tree(delivery.commit)
    bench.repository.publish(delivery.target, delivery.commit, ours)


def put_on_record(delivery: Delivery, event: str = "", actor: Actor = SYSTEM) -> None:
    run = delivery.its_run
    if run.crashes and (event or delivery.state == Delivery.State.DONE):  # that is progress
        run.crashes = 0
        run.save(update_fields=["crashes"])
    note(
        run,
        f"delivery.{event or delivery.state}",
        actor,
        delivery=delivery.pk,
        action=str(delivery.kind),
        target=delivery.target,
        commit=delivery.commit,
        approval=delivery.approval_id,
    )
