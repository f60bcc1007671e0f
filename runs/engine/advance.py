"""The way into the engine: claim a row and advance it as far as it goes."""

import logging
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import Error

from runs.delivery.repository import is_local
from runs.engine.phases import work_on_phase
from runs.engine.recovery import stumble
from runs.engine.stages import work_on_run
from runs.models import Phase, Run
from runs.models.leased import Leased
from runs.state.leases import Lease, LeaseLost, claimable

log = logging.getLogger(__name__)
WORK: dict[str, tuple[type[Leased], Callable[[Lease[Any]], None]]] = {
    "run": (Run, work_on_run),
    "phase": (Phase, work_on_phase),
}


def advance(kind: str, pk: Any, *, attended: bool = False) -> Leased | None:
    """Returns the row, or None if there was nothing to do or another worker has it."""
    model, work = WORK[kind]
    project = [f"{model.RUN_LOOKUP}project__{name}" for name in ("repo", "host")]
    wanted = claimable(model, attended=attended).filter(pk=pk).values_list(*project).first()
    lease = Lease.claim(model, pk, attended=attended) if wanted and _within_reach(*wanted) else None
    if lease is None:
        return None
    with lease:
        try:
            work(lease)
        except LeaseLost:
            log.info("%s %s was taken from this worker.", kind, pk)
        except Error:
            raise  # with no database nothing can be recorded; the lease runs out and the sweep takes over
        except Exception as error:
            log.exception("Work on %s %s broke off.", kind, pk)
            stumble(lease, error)
    return lease.row


def advance_and_follow(kind: str, pk: Any) -> None:
    """Go on from a run to its first phase, and from its last phase to the run, without a trip through the queue.

    Never from phase to phase: one large plan would keep the worker from every other run.
    """
    row = advance(kind, pk)
    if isinstance(row, Run) and (first := claimable(Phase).filter(run=row).values_list("pk", flat=True).first()):
        row = advance("phase", first)
    if isinstance(row, Phase):
        advance("run", row.run_id)


def _within_reach(repo: str, host: str) -> bool:
    """A path that only another host has is left to that host."""
    return not is_local(repo) or host == socket.gethostname() or Path(repo).exists()
