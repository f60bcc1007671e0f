"""Keeping a set of forked processes alive, and leaving none behind."""

import contextlib
import ctypes
import fcntl
import gc
import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from django import db

log = logging.getLogger(__name__)

STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
GRACE_SECONDS = 5
TICK_SECONDS = 1


class Pulse:
    """A counter in shared memory, which a part raises as it makes progress. Zero until the part is ready."""

    def __init__(self) -> None:
        self._count = multiprocessing.RawValue(ctypes.c_uint64)

    def beat(self) -> None:
        self._count.value += 1

    def reset(self) -> None:
        self._count.value = 0

    @property
    def count(self) -> int:
        return int(self._count.value)


@dataclass
class Part:
    name: str
    work: Callable[[Pulse], None]
    patience: float | None = None  # seconds without a beat after which it is taken to be stuck
    pulse: Pulse = field(default_factory=Pulse)
    pid: int = 0
    lifeline: int = -1
    started_at: float = -TICK_SECONDS
    last_count: int = 0
    silent_for: float = 0


class Supervisor:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        # `nohup` ignores SIGHUP, and a blocked signal would be seen all the same.
        ignored = {signal.SIGHUP} if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else set()
        self._signals = (STOP_SIGNALS - ignored) | {signal.SIGCHLD}
        signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)

    def run(self) -> None:
        """Returns once a signal has asked for a stop and every part has gone."""
        checked = time.monotonic()
        while True:
            for part in self.parts:
                if not part.pid and time.monotonic() - part.started_at >= TICK_SECONDS:
                    self.start(part)
            if self._stop_asked_within(TICK_SECONDS):
                break
            self._reap(expected=False)
            if time.monotonic() - checked >= TICK_SECONDS:
                checked = time.monotonic()
                self._kill_stuck()
        self._stop()

    def start(self, part: Part) -> None:
        db.connections.close_all()
        gc.freeze()  # or the collector would write to, and so copy, the pages that the parts share
        held, part.lifeline = os.pipe()
        part.started_at, part.silent_for = time.monotonic(), 0
        part.pid = os.fork()
        if not part.pid:
            self._become(part, held)
        os.close(held)
        log.info("Started %s", part.name, extra={"pid": part.pid})

    def _become(self, part: Part, lifeline: int) -> None:
        status = 1
        try:
            os.setsid()
            _die_with(lifeline)
            for each in self.parts:
                if each.lifeline >= 0:
                    os.close(each.lifeline)
            multiprocessing.current_process().name = part.name
            signal.pthread_sigmask(signal.SIG_UNBLOCK, self._signals)
            part.work(part.pulse)
            status = 0
        except SystemExit as ended:
            status = 1 if ended.code else 0
        except BaseException:
            log.exception("Crashed")
        finally:
            os._exit(status)

    def _stop_asked_within(self, seconds: float) -> bool:
        received = signal.sigtimedwait(self._signals, seconds)
        return received is not None and received.si_signo in STOP_SIGNALS

    def _reap(self, expected: bool) -> None:
        for part in self._running():
            ended = os.waitid(os.P_PID, part.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if ended is None:
                continue
            _kill_group(part)  # its children; until it is reaped, no stranger can have its number
            status = os.waitstatus_to_exitcode(os.waitpid(part.pid, 0)[1])
            if status and not expected:
                log.warning("Restarting %s, which ended", part.name, extra={"status": status})
            os.close(part.lifeline)
            part.pid, part.lifeline = 0, -1
            part.pulse.reset()

    def _kill_stuck(self) -> None:
        """Counts ticks, not the clock, so that a machine that slept does not find all its parts stuck."""
        for part in self._running():
            count = part.pulse.count
            part.silent_for = part.silent_for + TICK_SECONDS if count == part.last_count else 0
            part.last_count = count
            if part.patience is not None and part.silent_for > part.patience:
                log.warning("Killing %s, which made no progress for %d s", part.name, part.patience)
                _kill_group(part)

    def _stop(self) -> None:
        log.info("Stopping")
        for part in self._running():
            os.kill(part.pid, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while self._running() and time.monotonic() < deadline and not self._stop_asked_within(0.1):
            self._reap(expected=True)
        for part in self._running():
            _kill_group(part)
            os.waitpid(part.pid, 0)

    def _running(self) -> list[Part]:
        return [part for part in self.parts if part.pid]


def _kill_group(part: Part) -> None:
    os.kill(part.pid, signal.SIGKILL)  # it may not have formed its group yet
    with contextlib.suppress(ProcessLookupError):
        os.killpg(part.pid, signal.SIGKILL)


def _die_with(lifeline: int) -> None:
    """Has the kernel kill this whole process group when the pipe's other end closes, as it does in a kill -9."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
