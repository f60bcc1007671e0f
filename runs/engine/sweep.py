"""The sweep runs outside the worker pool and finds whatever is overdue."""

import threading
import time
from collections.abc import Callable
from datetime import timedelta

from django_q.models import OrmQ

from approvals.ledger.checkpoints import checkpoint
from approvals.notifications import send_due
from approvals.requests import expire_due
from runs.actions.decide import settle
from runs.engine.errands import run_errands, sweep_sandboxes
from runs.engine.housekeeping import keep_house
from runs.engine.recovery import recover_overdue
from runs.learning.hooks import index_for
from runs.models import WorkerHost
from runs.state.leases import LEASED, claimable
from runs.state.transitions import send
from runs.threads import closing

MOST_MESSAGES = 200


class _Chore:
    """Slow work on a side thread, never twice at once."""

    def __init__(self, work: Callable[[], object], every: timedelta) -> None:
        self.work, self.every = work, every.total_seconds()
        self.thread: threading.Thread | None = None
        self.last = float("-inf")

    def poke(self) -> None:
        if time.monotonic() - self.last >= self.every and not (self.thread and self.thread.is_alive()):
            self.last = time.monotonic()
            self.thread = threading.Thread(target=closing, args=(lambda work: work(), self.work), daemon=True)
            self.thread.start()


CHORES = [
    _Chore(checkpoint, timedelta(seconds=5)),
    _Chore(send_due, timedelta(seconds=2)),
    _Chore(run_errands, timedelta(seconds=1)),
    _Chore(lambda: index_for(seconds=1), timedelta(seconds=2)),
    _Chore(sweep_sandboxes, timedelta(minutes=5)),
    _Chore(keep_house, timedelta(minutes=5)),
]


def sweep() -> None:
    WorkerHost.report()
    recover_overdue()
    resend()
    expire_due(settle)
    for chore in CHORES:
        chore.poke()


def resend() -> None:
    """While messages are waiting, the workers are busy, and more would only pile up."""
    if not OrmQ.objects.exists():
        for model in LEASED:
            for row in claimable(model).order_by("due_at")[:MOST_MESSAGES]:
                send(row)
