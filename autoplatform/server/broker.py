"""django-q's ORM broker, for hosts that share a database and nothing else."""

import contextlib
import json
import os
import select
import threading
from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.conf import Conf
from django_q.signing import SignedPackage

TASK = "runs.tasks.advance"


class Broker(ORM):  # type: ignore[misc]
    """Rows hold JSON, not signed pickles: hosts need no common secret, and nothing in a row is ever executed."""

    # Set in a worker, which goes on with its own run where it can: it has that run's workspace and sandbox ready.
    head_start = 0.0

    def enqueue(self, task: str) -> int:
        message = SignedPackage.loads(task)
        if message["func"] != TASK:
            raise ValueError(f"The queue carries only {TASK}.")
        row: int = super().enqueue(json.dumps({"func": TASK, "args": message["args"]}, default=str))
        transaction.on_commit(threading.Timer(self.head_start, ring).start if self.head_start else ring)
        return row

    def dequeue(self) -> list[tuple[int, str]]:
        """Takes the oldest message for good. Leases and the sweep, not the queue, see to it that work is finished."""
        doorbell = self._doorbell
        with contextlib.suppress(BlockingIOError):
            os.read(doorbell, 65536)
        rows = self.get_connection().filter(key=self.list_key)
        oldest = list(rows.order_by("id").values_list("id", "payload")[:2])
        if not oldest:
            select.select([doorbell], [], [], Conf.POLL)
            return []
        if len(oldest) > 1:
            ring()  # the ring that was just read may have been meant for another worker too
        row, payload = oldest[0]
        if not rows.filter(id=row).delete()[0]:
            return []
        arguments = json.loads(payload)["args"]
        task = {"id": row, "name": row, "func": TASK, "args": arguments, "kwargs": {}, "started": timezone.now()}
        return [(row, SignedPackage.dumps(task))]

    @cached_property
    def _doorbell(self) -> int:
        with contextlib.suppress(FileExistsError):
            os.mkfifo(_doorbell_path(), 0o600)
        return os.open(_doorbell_path(), os.O_RDWR | os.O_NONBLOCK)


def ring() -> bool:
    """Wakes this home's idle workers, and tells whether it has any workers at all."""
    try:
        doorbell = os.open(_doorbell_path(), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with contextlib.suppress(OSError):  # full of rings already, or the last worker has just gone
        os.write(doorbell, b"!")
    os.close(doorbell)
    return True


def _doorbell_path() -> Path:
    return Path(settings.HOME, "doorbell")
