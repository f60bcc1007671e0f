"""The background parts: django-q's workers, and the sweep.

django-q's own cluster feeds all workers from one locked pipe. Killing the worker that holds the lock stalls the rest
for good, and a busy host keeps messages that an idle one could take. Here each worker asks the broker for itself.
"""

import logging
import multiprocessing
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import db
from django_q.brokers import get_broker
from django_q.signing import SignedPackage
from django_q.worker import worker

from autoplatform.database import explain
from autoplatform.server.broker import Broker
from autoplatform.server.supervisor import Pulse
from sandbox.testing.spares import has_spares

log = logging.getLogger(__name__)

Task = dict[str, Any]
PAUSE_SECONDS = 1
HEAD_START_SECONDS = 0.03
# All idle workers wake at once. One with no sandbox ready lets the others go first.
DEFERENCE_SECONDS = 0.005


def log_failure(error: BaseException | None) -> None:
    if isinstance(error, db.OperationalError | db.InterfaceError):
        log.error("%s", explain(error))
    else:
        log.error("%r", error, exc_info=error)


class Loop:
    """Goes round until SIGTERM, through any failure, and logs a lasting one once."""

    def __init__(self, pulse: Pulse) -> None:
        self.pulse = pulse
        self.stopping = False
        self._trouble = ""
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "stopping", True))

    @contextmanager
    def turn(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if repr(error) != self._trouble:
                log_failure(error)
            self._trouble = repr(error)
            db.connections.close_all()
            time.sleep(PAUSE_SECONDS)
        else:
            if self._trouble:
                log.info("Working again")
            self._trouble = ""
        self.pulse.beat()


class Intake(Loop):
    """Stands in for both queues of django-q's worker loop."""

    def __init__(self, pulse: Pulse) -> None:
        super().__init__(pulse)
        self._broker = get_broker()
        self._busy = threading.Event()
        threading.Thread(target=self._beat_while_busy, daemon=True).start()

    def get(self) -> Task | str:
        while not self.stopping:
            taken = []
            with self.turn():
                taken = [SignedPackage.loads(package) for _, package in self._broker.dequeue()]
            if taken:
                self._busy.set()
                return dict(taken[0])
            if not has_spares():
                time.sleep(DEFERENCE_SECONDS)
        return "STOP"

    def put(self, task: Task) -> None:
        self._busy.clear()
        fields = {"task": " ".join(map(str, task["args"]))}
        if task["success"]:
            log.debug("Done", extra=fields)
        else:
            log.error("Failed: %s", task["result"], extra=fields)

    def _beat_while_busy(self) -> None:
        """Work has time limits of its own. Here it is enough that the process is not frozen."""
        while self._busy.wait():
            self.pulse.beat()
            time.sleep(PAUSE_SECONDS / 2)


def work(pulse: Pulse) -> None:
    from runs.engine.warm import warm

    Broker.head_start = HEAD_START_SECONDS
    intake = Intake(pulse)
    warm()
    worker(intake, intake, multiprocessing.Value("f", -1))


def sweep_forever(pulse: Pulse) -> None:
    from runs.engine.sweep import sweep

    loop = Loop(pulse)
    while not loop.stopping:
        with loop.turn():
            sweep()
        time.sleep(PAUSE_SECONDS)
