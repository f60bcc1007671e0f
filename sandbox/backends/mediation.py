"""The system calls that Landlock does not govern, answered by sandlock's supervisor.

A job may change modes and times only inside its own folders. The supervisor opens the file, looks where that open file
is, and makes the change itself: were the job left to go on, it could swap the path after the check.
"""

import ctypes
import errno
import mmap
import os
import platform
import socket
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sandlock import ExceptionPolicy, Handler, HandlerCtx, NotifAction

from sandbox.backends.kernel import libc, pidfd_open
from sandbox.backends.view import is_inside

AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH = -100, 0x100, 0x1000
PATH_MAX, PIDFD_GETFD = 4096, 438
# The same on every architecture: setxattrat, removexattrat, file_setattr.
NEW_ATTRIBUTE_CALLS = (463, 466, 469)
ATTRIBUTE_CALLS = ("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr")
# These take a process id, and would work on any process of the same user.
PROCESS_CALLS = ("prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr")
HARMLESS_IOCTLS = (0x54, 0x89)

Change = Callable[[HandlerCtx, Path, Sequence[int]], None]


class _Answer(Handler):  # type: ignore[misc]
    on_exception = ExceptionPolicy.DENY_EPERM

    def __init__(self, answer: Callable[[HandlerCtx], NotifAction | None]) -> None:
        self._answer = answer

    def handle(self, call: HandlerCtx) -> NotifAction:
        try:
            return self._answer(call) or NotifAction.returns(0)
        except OSError as error:
            return NotifAction.errno(error.errno or errno.EPERM)


def handlers(writable: Sequence[Path]) -> list[tuple[str | int, Handler]]:
    def on_file(change: Change, *arguments: str) -> Callable[[HandlerCtx], None]:
        return partial(_change_file, writable, change, arguments)

    answers: dict[str | int, Callable[[HandlerCtx], NotifAction | None]] = {
        "fchmod": on_file(_set_mode, "base", "value"),
        "fchmodat": on_file(_set_mode, "base", "path", "value"),
        "fchmodat2": on_file(_set_mode, "base", "path", "value", "flags"),
        "fchown": on_file(_keep_owner, "base", "value", "value"),
        "fchownat": on_file(_keep_owner, "base", "path", "value", "value", "flags"),
        "utimensat": on_file(_set_times, "base", "path", "value", "flags"),
        "listen": _listen,
        "ioctl": _only_terminals_and_sockets,
        "setpriority": partial(_only_itself, (os.PRIO_PROCESS,)),
        "ioprio_set": partial(_only_itself, (1,)),
        **dict.fromkeys(PROCESS_CALLS, partial(_only_itself, ())),
        # What a file system without extended attributes says, and what copying tools expect.
        **dict.fromkeys((*ATTRIBUTE_CALLS, *NEW_ATTRIBUTE_CALLS), lambda call: NotifAction.errno(errno.ENOTSUP)),
    }
    if platform.machine() not in ("aarch64", "riscv64"):  # these never had the older calls
        answers |= {
            "chmod": on_file(_set_mode, "path", "value"),
            "chown": on_file(_keep_owner, "path", "value", "value"),
            "lchown": on_file(_keep_owner, "link", "value", "value"),
            **dict.fromkeys(("utime", "utimes", "futimesat"), lambda call: NotifAction.errno(errno.ENOSYS)),
        }
    return [(name, _Answer(answer)) for name, answer in answers.items()]


def _change_file(writable: Sequence[Path], change: Change, names: Sequence[str], call: HandlerCtx) -> None:
    given = dict(zip(names, call.args, strict=False))
    address = given.get("path") or given.get("link")
    path, flags = _read_path(call, address) if address else "", given.get("flags", 0)
    if address and not path and not flags & AT_EMPTY_PATH:
        raise OSError(errno.ENOENT, "empty path")
    follow = not path or not ("link" in given or flags & AT_SYMLINK_NOFOLLOW)
    with _opened(call.pid, ctypes.c_int(given.get("base", AT_FDCWD)).value, path, follow) as file:
        if not is_inside(file.readlink(), writable):
            raise OSError(errno.EPERM, "outside the job's folders")
        change(call, file, [value for name, value in zip(names, call.args, strict=False) if name == "value"])


@contextmanager
def _opened(pid: int, base: int, path: str, follow: bool) -> Iterator[Path]:
    """A path that stays bound to the file which the job's path names now."""
    start = f"/proc/{pid}/cwd" if base == AT_FDCWD else f"/proc/{pid}/fd/{base}"
    if path.startswith("/proc/self/"):
        path = path.replace("self", str(pid), 1)
    descriptor = os.open(Path(start, path), os.O_PATH | (0 if follow else os.O_NOFOLLOW))
    try:
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _read_path(call: HandlerCtx, address: int) -> str:
    """Page by page, as the next one may not be mapped. sandlock's own reader spoils names that are not UTF-8."""
    data = b""
    while b"\0" not in data and len(data) < PATH_MAX:
        at = address + len(data)
        data += _read(call, at, mmap.PAGESIZE - at % mmap.PAGESIZE)
    return os.fsdecode(data.partition(b"\0")[0])


def _read(call: HandlerCtx, address: int, size: int) -> bytes:
    if not (data := call.read(address, size)):
        raise OSError(errno.EFAULT, "bad address")
    return bytes(data)


def _set_mode(call: HandlerCtx, file: Path, values: Sequence[int]) -> None:
    file.chmod(values[0] & 0o1777)


def _keep_owner(call: HandlerCtx, file: Path, values: Sequence[int]) -> None:
    """Succeeds and changes nothing: archive tools that believe they are root give up on a refusal."""


def _set_times(call: HandlerCtx, file: Path, values: Sequence[int]) -> None:
    times = _read(call, values[0], struct.calcsize("4l")) if values[0] else None
    if libc.utimensat(AT_FDCWD, bytes(file), times, 0):
        raise OSError(ctypes.get_errno(), "utimensat")


def _listen(call: HandlerCtx) -> None:
    """Listening on a TCP socket that was never bound would open a port on the host."""
    process = pidfd_open(_process_of(call.pid))
    descriptor = libc.syscall(PIDFD_GETFD, process, ctypes.c_int(call.args[0]), 0)
    os.close(process)
    if descriptor < 0:
        raise OSError(errno.EBADF, "no such socket")
    try:
        copy = socket.socket(fileno=descriptor)
        family = copy.family
        copy.detach()
        if family != socket.AF_UNIX:
            raise OSError(errno.EACCES, "no network")
        if libc.listen(descriptor, ctypes.c_int(call.args[1])):
            raise OSError(ctypes.get_errno(), "listen")
    finally:
        os.close(descriptor)


def _only_terminals_and_sockets(call: HandlerCtx) -> NotifAction:
    """Other requests can set a file's flags through a descriptor that was opened only for reading."""
    return NotifAction.continue_() if call.args[1] >> 8 & 0xFF in HARMLESS_IOCTLS else NotifAction.errno(errno.ENOTTY)


def _only_itself(leading: tuple[int, ...], call: HandlerCtx) -> NotifAction:
    """The arguments are in registers, so the job cannot change them after the check."""
    target = call.args[len(leading)]
    own = not target or Path(f"/proc/{call.pid}/task/{target}").exists()
    return NotifAction.continue_() if own and call.args[: len(leading)] == leading else NotifAction.errno(errno.EPERM)


def _process_of(thread: int) -> int:
    return int(Path(f"/proc/{thread}/status").read_bytes().partition(b"\nTgid:")[2].split()[0])
