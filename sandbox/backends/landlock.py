"""Jobs under Landlock and seccomp, for hosts that give out no namespaces."""

import json
import os
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sandbox.backends import view
from sandbox.backends.folders import remove_folder
from sandbox.backends.process import KILLED, LocalProcess, Streams, in_memory, trial_failure
from sandbox.backends.protocol import Job, Process, SandboxError

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_SERVE = "import sys; sys.path += sys.argv[1:]; from sandbox.backends.warden import serve; serve()"


class Landlock:
    name = "landlock"

    def problem(self) -> str | None:
        if failure := trial_failure(self):
            return f"Landlock cannot start a sandbox ({failure}): it needs Linux 6.12 or newer, with Landlock enabled."
        return None

    def start(self, job: Job) -> Process:
        scratch = Path(tempfile.gettempdir(), f"sandbox-{secrets.token_hex(6)}").resolve()
        orders = json.dumps(_orders(job, scratch)).encode()
        # Made last, as nobody would remove it if this process were killed before the warden has it.
        scratch.mkdir(mode=0o700)
        try:
            for name in ("home", "tmp"):
                (scratch / name).mkdir()
            # sandlock would hold all output in memory, so the job is told to write to this pipe instead.
            os.mkfifo(scratch / "output")
            output = os.open(scratch / "output", os.O_RDONLY | os.O_NONBLOCK), os.open(scratch / "output", os.O_WRONLY)
            return LocalProcess(job, partial(_Warden, orders, scratch), output, scratch=[scratch])
        except (OSError, SandboxError):
            remove_folder(scratch)
            raise


def _orders(job: Job, scratch: Path) -> dict[str, object]:
    hidden = view.hidden_folders()
    readable = [part for path in view.readable_paths(job) for part in _without(path.resolve(), hidden)]
    writable = [str(path.resolve()) for path in (*job.writable, scratch)]
    gateway = [f"tcp://127.0.0.1:{job.gateway_port}"] if job.gateway_port else []
    return {
        "argv": [
            "/bin/sh",
            "-c",
            f'exec >{shlex.quote(str(scratch))}/output 2>&1; "$@"; exit $?',
            "sandbox",
            *job.argv,
        ],
        "scratch": str(scratch),
        "writable": writable,
        "file_bytes": job.limits.disk_bytes,
        "policy": {
            "cwd": str(job.workdir),
            # git gives up on a configuration file that it can see but not read.
            "env": {"GIT_CONFIG_NOSYSTEM": "1"} | view.variables(job, scratch / "home", scratch / "tmp"),
            # sandlock shows a job only its own processes in /proc.
            "fs_readable": [*map(str, readable), "/proc", "/etc/passwd", "/etc/group"],
            "fs_writable": [*writable, *DEVICES],
            "net_allow": ["*"] if job.network else gateway,
            # Only to hold a flood back until the meter has seen it.
            "max_processes": job.limits.processes * 2,
        },
    }


def _without(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """Landlock can only grant, so a folder with a hidden one inside is granted as everything beside that."""
    if not any(view.is_inside(folder, [path]) for folder in hidden):
        yield path
    elif path not in hidden and os.access(path, os.R_OK):
        for child in path.iterdir():
            if not child.is_symlink():
                yield from _without(child, hidden)


class _Warden:
    """The keeper, forked from a server that has sandlock loaded already: loading it takes ten times as long."""

    def __init__(self, orders: bytes, scratch: Path, streams: Streams) -> None:
        self._scratch = scratch
        self._reports, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, os.fdopen(in_memory(orders)) as file:
            _server.send([*streams, theirs.fileno(), file.fileno()])
        if not (pid := self._reports.recv(64)):
            self._reports.close()
            raise OSError("the sandlock package does not load")
        self.pid = int(pid)

    def fileno(self) -> int:
        return self._reports.fileno()

    def wait(self) -> tuple[int, float]:
        with self._reports:
            code, cpu = self._reports.recv(64).split() or (KILLED, 0)
        remove_folder(self._scratch)  # still there only if the warden was killed
        return int(code), float(cpu)


class _Server:
    """One for each process that starts jobs. It ends when its socket closes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def send(self, descriptors: list[int]) -> None:
        with self._lock:
            if not self._running or self._running[0].poll() is not None:
                self._running = self._start()
            socket.send_fds(self._running[1], [b"."], descriptors)

    def disown(self) -> None:
        self._lock, self._running = threading.Lock(), None

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = [sys.executable, "-I", "-S", "-c", _SERVE, str(Path(__file__).parents[2]), *filter(None, sys.path)]
        with theirs:
            server = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"PATH": view.SYSTEM_PATH},
                start_new_session=True,
            )
        return server, ours


_server = _Server()
os.register_at_fork(after_in_child=_server.disown)
