"""A started job on this host, for any local backend.

A backend supplies a *keeper*: a command that runs the job two or more levels below itself, and exits with the job's
code once nothing of it is left. In place of standard error the keeper gets a *lifeline*, a pipe whose other end only
this process holds; when that closes, it kills the job. Unlike a parent-death signal, that has no gap at start-up and
does not fire when the thread that started the job ends.
"""

import os
import select
import subprocess
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from sandbox.backends.meter import Meter, cpu_seconds
from sandbox.backends.output import Output
from sandbox.backends.protocol import Backend, Cancelled, Job, Result, SandboxError, never
from sandbox.backends.view import SYSTEM_PATH

CHECK_SECONDS = 0.1
CHUNK = 65536
KILLED = 137

_started: "weakref.WeakSet[LocalProcess]" = weakref.WeakSet()


class LocalProcess:
    def __init__(
        self,
        job: Job,
        keeper: Sequence[str],
        *,
        output: tuple[int, int],
        descriptors: Sequence[int] = (),
        scratch: Sequence[Path] = (),
        mounts: Sequence[Path] = (),
    ) -> None:
        """Takes over both ends of the `output` pipe, and the `descriptors` that the keeper inherits."""
        (stdin, feed), (watched, lifeline) = os.pipe(), os.pipe()
        self._stdin, self._lifeline = os.fdopen(feed, "wb", 0), os.fdopen(lifeline, "wb", 0)
        self._stdout = os.fdopen(output[0], "rb", 0)
        self._limits, self._waiting, self._killed = job.limits, threading.Lock(), False
        self._cpu_seconds = 0.0
        try:
            self._keeper = subprocess.Popen(
                keeper,
                stdin=stdin,
                stdout=output[1],
                stderr=watched,
                pass_fds=descriptors,
                cwd="/",
                env={"PATH": f"{SYSTEM_PATH}:/usr/sbin:/sbin"},
                start_new_session=True,
            )
            self._ended = os.fdopen(os.pidfd_open(self._keeper.pid), "rb", 0)
            self._meter = Meter(self._keeper.pid, job.limits, [*job.writable, *scratch], mounts)
        except (OSError, ValueError) as error:
            self._let_go()
            raise SandboxError(f"The sandbox could not be started: {error}.") from error
        finally:
            for descriptor in (stdin, watched, output[1], *descriptors):
                os.close(descriptor)
        _started.add(self)
        os.set_blocking(feed, False)
        os.set_blocking(output[0], False)

    def finish(
        self,
        seconds: float,
        stdin: bytes = b"",
        cancelled: Callable[[], bool] = never,
        on_output: Callable[[str], None] | None = None,
    ) -> Result:
        began, output = time.monotonic(), Output(self._limits.output_bytes, on_output)
        with self._waiting, ExitStack() as afterwards:
            if self._keeper.returncode is not None:
                raise Cancelled
            afterwards.callback(self._let_go)
            try:
                exceeded = self._wait(began + seconds, memoryview(stdin), cancelled, output)
            finally:
                self._end()
            took = time.monotonic() - began
            while data := self._stdout.read(CHUNK):
                output.add(data)
        exceeded = exceeded or ("disk" if self._meter.disk_is_full() else "")
        code = KILLED if exceeded else self._keeper.wait()
        return Result(code, output.close(), took, self._cpu_seconds, exceeded)

    def kill(self) -> None:
        """From any thread. A `finish` that is under way, or comes later, raises Cancelled."""
        self._killed = True
        with self._waiting:
            if self._keeper.returncode is None:
                self._end()
                self._let_go()

    def _wait(self, deadline: float, unsent: memoryview, cancelled: Callable[[], bool], output: Output) -> str:
        events = select.poll()
        events.register(self._ended, select.POLLIN)
        events.register(self._stdout, select.POLLIN)
        events.register(self._stdin, select.POLLOUT)
        next_check = time.monotonic() + CHECK_SECONDS
        while True:
            for ready, _ in events.poll(max(min(deadline, next_check) - time.monotonic(), 0) * 1000):
                if ready == self._ended.fileno():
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
                if exceeded := self._meter.exceeded():
                    return exceeded
                next_check = time.monotonic() + CHECK_SECONDS

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[self._stdin.write(unsent[:CHUNK]) or 0 :]
        except BrokenPipeError:
            return unsent[:0]

    def _end(self) -> None:
        """Kill the job rather than the keeper, whose exit then says that all is gone."""
        if not self._has_ended(0):
            members = self._meter.members()
            # The kernel credits nobody with the time of processes that die with their namespace.
            self._cpu_seconds = sum(map(cpu_seconds, members))
            for process in members:
                with suppress(psutil.Error):
                    process.kill()
            self._has_ended(0.5 if members else 0)
        self._lifeline.close()
        _, status, usage = os.wait4(self._keeper.pid, 0)
        self._keeper.returncode = os.waitstatus_to_exitcode(status)
        self._cpu_seconds = max(self._cpu_seconds, usage.ru_utime + usage.ru_stime)
        self._ended.close()

    def _has_ended(self, patience: float) -> bool:
        events = select.poll()
        events.register(self._ended, select.POLLIN)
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
        process._waiting, process._keeper.returncode = threading.Lock(), KILLED


os.register_at_fork(after_in_child=_disown)


def in_memory(data: bytes) -> int:
    """A descriptor to read the data from. On a command line, any user of the host could read it."""
    descriptor = os.memfd_create("job")
    os.pwrite(descriptor, data, 0)
    return descriptor
