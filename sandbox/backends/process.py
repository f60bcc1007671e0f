"""A started job on this host, for any local backend.

A backend supplies a *keeper*: a process that runs the job two or more levels below itself, and exits with the job's
code once nothing of it is left. The keeper gets a *lifeline*, a pipe whose other end only this process holds; when
that closes, it kills the job. Unlike a parent-death signal, that has no gap at start-up and does not fire when the
thread that started the job ends.
"""

import os
import select
import signal
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil

from sandbox.backends.kernel import memfd_create
from sandbox.backends.meter import Meter, cpu_seconds, descendants
from sandbox.backends.output import Output
from sandbox.backends.protocol import Backend, Cancelled, Job, Result, SandboxError, never

CHECK_SECONDS = 0.1
CHUNK = 65536
KILLED, FILE_TOO_LARGE = 128 + signal.SIGKILL, 128 + signal.SIGXFSZ

_started: "weakref.WeakSet[LocalProcess]" = weakref.WeakSet()


class Streams(NamedTuple):
    stdin: int
    stdout: int
    lifeline: int


class Keeper(Protocol):
    pid: int

    def fileno(self) -> int:
        """Becomes readable when nothing of the job is left."""

    def wait(self) -> tuple[int, float]:
        """The job's exit code and CPU seconds."""


class LocalProcess:
    def __init__(
        self,
        job: Job,
        launch: Callable[[Streams], Keeper],
        output: tuple[int, int],
        scratch: Sequence[Path] = (),
        mounts: Sequence[Path] = (),
    ) -> None:
        """Takes over both ends of the `output` pipe."""
        (stdin, feed), (watched, lifeline) = os.pipe(), os.pipe()
        self._stdin, self._lifeline = os.fdopen(feed, "wb", 0), os.fdopen(lifeline, "wb", 0)
        self._stdout = os.fdopen(output[0], "rb", 0)
        os.set_blocking(feed, False)
        os.set_blocking(output[0], False)
        self._limits, self._waiting, self._killed = job.limits, threading.Lock(), False
        _started.add(self)
        streams = Streams(stdin, output[1], watched)
        try:
            self._meter = Meter(job.limits, [*job.writable, *scratch], mounts)
            self._keeper = launch(streams)
        except (OSError, ValueError) as error:
            self._let_go()
            raise SandboxError(f"The sandbox could not be started: {error}.") from error
        finally:
            for descriptor in streams:
                os.close(descriptor)

    def finish(
        self,
        seconds: float,
        stdin: bytes = b"",
        cancelled: Callable[[], bool] = never,
        on_output: Callable[[str], None] | None = None,
    ) -> Result:
        began, output = time.monotonic(), Output(self._limits.output_bytes, on_output)
        with self._waiting, ExitStack() as afterwards:
            if self._lifeline.closed:
                raise Cancelled
            afterwards.callback(self._let_go)
            try:
                exceeded = self._wait(began + seconds, memoryview(stdin), cancelled, output)
            finally:
                code, cpu = self._end()
            took = time.monotonic() - began
            while data := self._stdout.read(CHUNK):
                output.add(data)
        exceeded = exceeded or ("disk" if code == FILE_TOO_LARGE or self._meter.disk_is_full() else "")
        return Result(KILLED if exceeded else code, output.close(), took, cpu, exceeded)

    def kill(self) -> None:
        """From any thread. A `finish` that is under way, or comes later, raises Cancelled."""
        self._killed = True
        with self._waiting:
            if not self._lifeline.closed:
                self._end()
                self._let_go()

    def _wait(self, deadline: float, unsent: memoryview, cancelled: Callable[[], bool], output: Output) -> str:
        events = select.poll()
        events.register(self._keeper, select.POLLIN)
        events.register(self._stdout, select.POLLIN)
        events.register(self._stdin, select.POLLOUT)
        next_check = time.monotonic() + CHECK_SECONDS
        while True:
            for ready, _ in events.poll(max(min(deadline, next_check) - time.monotonic(), 0) * 1000):
                if ready == self._keeper.fileno():
                    return ""
                if ready == self._stdout.fileno():
                    if data := self._stdout.read(CHUNK):
                        output.add(data)
                    elif data is not None:
                        events.unregister(ready)
                elif not (unsent := self._send(unsent)):
                    events.unregister(ready)
                    self._stdin.close()
            if time.monotonic() >= deadline:
                return "time"
            if time.monotonic() >= next_check:
                if self._killed or cancelled():
                    raise Cancelled
                if exceeded := self._meter.exceeded(descendants(self._keeper.pid)):
                    return exceeded
                next_check = time.monotonic() + CHECK_SECONDS

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[self._stdin.write(unsent[:CHUNK]) or 0 :]
        except BrokenPipeError:
            return unsent[:0]

    def _end(self) -> tuple[int, float]:
        """Kill the job rather than the keeper, whose exit then says that all is gone."""
        members = [] if self._has_ended(0) else descendants(self._keeper.pid)
        # The kernel credits nobody with the time of processes that die with their namespace.
        cpu_so_far, patience = sum(map(cpu_seconds, members)), 0.0
        for process in members:
            with suppress(psutil.Error):
                if process.ppid() != self._keeper.pid:
                    process.kill()
                    patience = 0.5
        self._has_ended(patience)
        self._lifeline.close()
        code, cpu = self._keeper.wait()
        return code, max(cpu, cpu_so_far)

    def _has_ended(self, patience: float) -> bool:
        events = select.poll()
        events.register(self._keeper, select.POLLIN)
        return bool(events.poll(patience * 1000))

    def _let_go(self) -> None:
        for pipe in (self._lifeline, self._stdin, self._stdout):
            pipe.close()


def trial_failure(backend: Backend) -> str | None:
    """Why a trivial job fails, in the backend's own last words."""
    try:
        result = backend.start(Job(["true"], Path("/"))).finish(30)
    except SandboxError as error:
        return str(error)
    return (result.output.strip() or f"exit code {result.exit_code}").splitlines()[-1] if result.exit_code else None


def _disown() -> None:
    """A forked copy of this process must not keep its parent's jobs alive."""
    for process in list(_started):
        process._let_go()
        process._waiting = threading.Lock()


os.register_at_fork(after_in_child=_disown)


def in_memory(data: bytes) -> int:
    """A descriptor to read the data from. On a command line, any user of the host could read it."""
    descriptor = memfd_create(b"job")
    os.pwrite(descriptor, data, 0)
    return descriptor
