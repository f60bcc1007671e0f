"""The processes behind the Landlock backend. None is confined, and no job can signal or trace them.

    server -> a warden for each job -> sandlock's supervisor -> the job

Without a process namespace, a job's orphans would pass to init. The warden adopts them instead, and kills them all.
If a warden is killed, the server does the same for it.
"""

import asyncio  # noqa: F401  sandlock would otherwise import it anew for each job
import ctypes
import gc
import json
import os
import resource
import select
import signal
import socket
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import sandlock

from sandbox.backends.folders import remove_folder
from sandbox.backends.kernel import libc, pidfd_open, pidfd_send_signal
from sandbox.backends.mediation import handlers
from sandbox.backends.process import KILLED

PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 36, 38
CAPABILITIES_VERSION = 0x20080522


def serve() -> None:
    requests = socket.socket(fileno=os.dup(0))
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    gc.freeze()  # so that the forks need not copy these pages
    wardens: dict[int, int] = {}
    events = select.poll()
    events.register(requests, select.POLLIN)
    while True:
        ready = events.poll()[0][0]
        if ready in wardens:
            events.unregister(ready)
            os.close(ready)
            if os.waitpid(wardens.pop(ready), 0)[1]:
                _kill_children(spared=wardens.values())
        elif descriptors := socket.recv_fds(requests, 1, 5)[1]:
            pid = _fork(partial(_keep, requests, *descriptors))
            wardens[ended := pidfd_open(pid)] = pid
            events.register(ended, select.POLLIN)
            for descriptor in descriptors:
                os.close(descriptor)
        else:
            return


def _fork(work: Callable[[], int]) -> int:
    if pid := os.fork():
        return pid
    code = 1
    try:
        code = work()
    except Exception as error:
        os.write(2, f"{error}\n".encode(errors="replace"))
    finally:
        os._exit(code)


def _keep(requests: socket.socket, stdin: int, stdout: int, lifeline: int, reports: int, orders_file: int) -> int:
    requests.close()
    for source, target in ((stdin, 0), (stdout, 1), (stdout, 2)):
        os.dup2(source, target)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with os.fdopen(orders_file) as file:
        orders = json.load(file)
    try:
        os.write(reports, b"%d" % os.getpid())
        supervisor = _fork(partial(_supervise, orders))
        threading.Thread(target=_watch, args=(lifeline, pidfd_open(supervisor)), daemon=True).start()
        code = _reap_until(supervisor)
    finally:
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)  # raises in the usual case, and saves a search of all processes
            _kill_children()
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        remove_folder(orders["scratch"])
    os.write(reports, f"{code} {usage.ru_utime + usage.ru_stime}".encode())
    return 0


def _watch(lifeline: int, supervisor: int) -> None:
    events = select.poll()
    events.register(lifeline, select.POLLIN)
    events.poll()
    with suppress(ProcessLookupError):
        pidfd_send_signal(supervisor, signal.SIGKILL)


def _reap_until(supervisor: int) -> int:
    while True:
        pid, status = os.wait()
        if pid == supervisor:
            return os.WEXITSTATUS(status) if os.WIFEXITED(status) else KILLED


def _kill_children(spared: Collection[int] = ()) -> None:
    """Their own children pass to this process, for the next round."""
    while children := [child.pid for child in psutil.Process().children() if child.pid not in spared]:
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)


def _supervise(orders: dict[str, Any]) -> int:
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # the host's own limit is lower
        resource.setrlimit(resource.RLIMIT_FSIZE, (orders["file_bytes"], orders["file_bytes"]))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    _drop_capabilities()
    policy = sandlock.Sandbox(clean_env=True, **orders["policy"])
    result = policy.run_with_handlers(orders["argv"], handlers([*map(Path, orders["writable"])]))
    os.write(2, result.stderr + (result.error or "").encode())
    return int(result.exit_code) if result.exit_code >= 0 else KILLED


def _drop_capabilities() -> None:
    """Root's powers reach far beyond what Landlock governs. Without new privileges, no program gets them back."""
    header, nothing = (ctypes.c_uint32 * 2)(CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()
    if libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.capset(header, nothing):
        raise OSError(ctypes.get_errno(), "Cannot drop capabilities")
