"""What happens to a row whose worker died or broke off."""

import shutil
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from approvals.ledger.append import writing
from runs.coding.secrets import mask
from runs.models import Phase, Run
from runs.state import lifecycle, rollout
from runs.state.leases import LEASED, Lease, LeaseLost, revoke
from runs.state.transitions import move

MOST_CRASHES = 5
LEAST_FREE_BYTES = 2**20
FULL_DISK_PAUSE = timedelta(seconds=10)


def disk_is_full() -> bool:
    return shutil.disk_usage(settings.HOME).free < LEAST_FREE_BYTES


def recover_overdue() -> None:
    for model in LEASED:
        overdue = model._default_manager.filter(lease_until__lt=timezone.now())
        for pk in list(overdue.values_list("pk", flat=True)):
            with writing():
                if row := overdue.filter(pk=pk).first():
                    recover(row, "Its worker died, or stopped answering.")


def stumble(lease: Lease[Any], error: Exception) -> None:
    """An unexpected error: try again after a growing pause."""
    with suppress(LeaseLost), lease.writing() as row:
        row.refresh_from_db()
        recover(row, mask(f"{type(error).__name__}: {error}"), pause=2**row.crashes)


def recover(row: Run | Phase, cause: str, pause: float = 0) -> None:
    """Under the write lock, on a row that was read under it."""
    revoke(type(row).objects.filter(pk=row.pk))
    row.lease_until = None
    lifecycle.mark_interrupted(row)
    if disk_is_full():  # no fault of this work, so it is not held against it
        move(row, "interrupted", due_at=timezone.now() + FULL_DISK_PAUSE)
        return
    if row.crashes + 1 < MOST_CRASHES:
        move(row, "interrupted", crashes=row.crashes + 1, due_at=timezone.now() + timedelta(seconds=pause))
        return
    detail = f"The work broke off {MOST_CRASHES} times in a row. {cause}"
    if isinstance(row, Run):
        lifecycle.end(row, Run.State.FAILED, "crashed", detail)
    else:
        move(row, "failed", state=Phase.State.FAILED, reason="crashed", detail=detail, due_at=None)
        rollout.phase_ended(row.run, row)
