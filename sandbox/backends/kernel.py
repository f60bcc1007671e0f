"""System calls that `os` and `signal` lack in a Python built against old headers, such as conda's."""

import ctypes
import os

# The same on every architecture.
PIDFD_SEND_SIGNAL, PIDFD_OPEN = 424, 434
MFD_CLOEXEC = 1

libc = ctypes.CDLL(None, use_errno=True)


def memfd_create(name: bytes) -> int:
    return _checked(libc.memfd_create(name, MFD_CLOEXEC))


def pidfd_open(pid: int) -> int:
    return _checked(libc.syscall(PIDFD_OPEN, pid, 0))


def pidfd_send_signal(descriptor: int, number: int) -> None:
    _checked(libc.syscall(PIDFD_SEND_SIGNAL, descriptor, number, None, 0))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return result
