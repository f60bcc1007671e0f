"""Jobs in namespaces of their own: files, network, processes and users."""

import os
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from sandbox.backends import view
from sandbox.backends.kernel import pidfd_open
from sandbox.backends.meter import THREADS_PER_PROCESS
from sandbox.backends.process import KILLED, LocalProcess, Streams, in_memory, trial_failure
from sandbox.backends.protocol import Job, Process
from sandbox.backends.relay import Relay

HOME, TEMPORARY = Path("/home/sandbox"), Path("/tmp")
PRIVATE_MOUNTS = (TEMPORARY, HOME, Path("/dev/shm"))
# Never 0 inside: PostgreSQL, for one, refuses to run as root.
USER_ID = "1000"

# The sandbox's first process stays in the keeper's group, and takes all others with it when it dies.
_KEEPER = """
{ read _ <&2; kill -9 0; } >/dev/null &
echo 1000 >/proc/self/oom_score_adj
"$@" 2>&1
code=$?
kill -9 $!
wait
exit $code
"""
# A job started by root owns the host's device files, and could change their mode through a writable mount.
_PROTECT_DEVICES = ["unshare", "-Urm", "sh", "-c", 'mount -n -o remount,bind,ro /dev && exec "$@"', "sh"]
_ISOLATION = (
    f"--unshare-all --unshare-user --uid {USER_ID} --gid {USER_ID} --hostname sandbox --cap-drop ALL "
    "--as-pid-1 --die-with-parent --proc /proc --dev /dev"
)


class Bubblewrap:
    name = "bubblewrap"

    def problem(self) -> str | None:
        if not shutil.which("bwrap"):
            return "bubblewrap is not installed: install it, for example with `apt install bubblewrap`."
        if failure := trial_failure(self):
            return f"bubblewrap cannot start a sandbox ({failure}): allow it user namespaces (see docs/sandboxes.md)."
        return None

    def start(self, job: Job) -> Process:
        first, descriptors = _limited(job), []
        variables = view.variables(job, HOME, TEMPORARY)
        if job.gateway_port and not job.network:
            relay = Relay(job.gateway_port)
            job = replace(job, readable=[*job.readable, *relay.readable])
            first = f"{shlex.join(relay.command)} && {first}"
            descriptors.append(relay.descriptor)
        options = [*_ISOLATION.split(), *(["--share-net"] if job.network else []), *_mounts(job)]
        for path, text in _made_files(job).items():
            descriptors.append(in_memory(text.encode()))
            options += ["--file", str(descriptors[-1]), path]
        # With /proc writable, a job started by root could change the kernel's settings.
        options += ["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(job.workdir)]
        for name, value in variables.items():
            options += ["--setenv", name, value]
        descriptors.append(in_memory(b"".join(os.fsencode(option) + b"\0" for option in options)))
        keeper = [
            *("/bin/sh", "-c", _KEEPER, "sandbox"),
            *(_PROTECT_DEVICES if os.geteuid() == 0 else ()),
            *(shutil.which("bwrap") or "bwrap", "--args", str(descriptors[-1])),
            *("/bin/sh", "-c", first, "sandbox", *job.argv),
        ]
        try:
            return LocalProcess(job, partial(_Shell, keeper, descriptors), os.pipe(), mounts=PRIVATE_MOUNTS)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)


class _Shell:
    """The keeper. Its lifeline takes the place of standard error, as `sh` can name only the first ten descriptors."""

    def __init__(self, command: list[str], descriptors: list[int], streams: Streams) -> None:
        self._process = subprocess.Popen(
            command,
            stdin=streams.stdin,
            stdout=streams.stdout,
            stderr=streams.lifeline,
            pass_fds=descriptors,
            cwd="/",
            env={"PATH": view.SYSTEM_PATH},
            start_new_session=True,
        )
        self.pid = self._process.pid
        self._ended = os.fdopen(pidfd_open(self.pid), "rb", 0)

    def fileno(self) -> int:
        return self._ended.fileno()

    def wait(self) -> tuple[int, float]:
        _, status, usage = os.wait4(self.pid, 0)
        self._ended.close()
        self._process.returncode = os.WEXITSTATUS(status) if os.WIFEXITED(status) else KILLED
        # If something killed the keeper itself, the rest of its group is still there.
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        return self._process.returncode, usage.ru_utime + usage.ru_stime


def _limited(job: Job) -> str:
    """The sandbox's first process: it reaps orphans, and keeps the job out of the keeper's process group."""
    prlimit, setsid = (shutil.which(tool, path=view.SYSTEM_PATH) or tool for tool in ("prlimit", "setsid"))
    tasks = job.limits.processes * THREADS_PER_PROCESS
    return f'{prlimit} --core=0 --fsize={job.limits.disk_bytes} --nproc={tasks} {setsid} "$@"; exit $?'


def _mounts(job: Job) -> list[str]:
    """Real paths are mounted outermost first; the links that lead to them are made again."""
    readable, hidden = view.readable_paths(job), view.hidden_folders()
    kinds = {path.resolve(): "--ro-bind" for path in readable}
    hidden = [folder for folder in hidden if view.is_inside(folder, kinds)]
    kinds |= {path.resolve(): "--bind" for path in job.writable}
    kinds |= dict.fromkeys([*PRIVATE_MOUNTS, *hidden], "--tmpfs")
    links = {link for path in (*readable, *job.writable) for link in view.links_to(path)}
    options = []
    for path in sorted(kinds.keys() | links):
        around = next((kinds[parent] for parent in path.parents if parent in kinds), "--tmpfs")
        if path not in kinds:
            options += ["--symlink", str(path.readlink()), str(path)] if around == "--tmpfs" else []
        elif kinds[path] == "--tmpfs":
            options += ["--tmpfs", str(path)]
        elif kinds[path] != around:
            options += [kinds[path], str(path), str(path)]
    return options + [part for folder in hidden for part in ("--remount-ro", str(folder))]


def _made_files(job: Job) -> dict[str, str]:
    files = {
        "/etc/passwd": f"root:x:0:0::/root:/bin/sh\nsandbox:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n",
        "/etc/group": f"root:x:0:\nsandbox:x:{USER_ID}:\n",
    }
    return files if job.network else files | {"/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n"}
