"""The cache of environments, shared by processes that may be killed at any moment.

An entry is made in place, as a virtual environment cannot be moved. Only a mark beside it, which no sandbox can write,
says that it is whole; the mark's time is its last use.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sandbox.backends.folders import remove_folder
from sandbox.backends.protocol import Cancelled, SandboxError, never

UNUSED_SECONDS = 30 * 24 * 3600


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


@contextmanager
def entry(
    cache: Path, name: str, make: Callable[[Path], None], cancelled: Callable[[], bool] = never
) -> Iterator[Path]:
    """The named folder, filled by `make` unless it is whole already."""
    folder, mark = cache.resolve() / name, cache / f"{name}.ready"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with _locked(cache / f"{name}.lock", cancelled):
            if not (mark.exists() and folder.is_dir()):
                mark.unlink(missing_ok=True)
                _make(folder, make)
            mark.touch()
        yield folder
    except OSError as error:
        raise SandboxError(f"Cannot prepare an environment in {cache}: {error}. Check its space and owner.") from error


def clean_environments(cache: Path, older_than: float = UNUSED_SECONDS) -> None:
    """Remove what has not been used for this many seconds, and what a crash left half made."""
    for folder in cache.glob("*/"):
        mark = cache / f"{folder.name}.ready"
        with suppress(Timeout), FileLock(cache / f"{folder.name}.lock", timeout=0):
            if not mark.exists() or mark.stat().st_mtime < time.time() - older_than:
                mark.unlink(missing_ok=True)
                remove_folder(folder)


def _make(folder: Path, make: Callable[[Path], None]) -> None:
    remove_folder(folder)
    folder.mkdir()
    try:
        make(folder)
    except BaseException:
        remove_folder(folder)
        raise


@contextmanager
def _locked(path: Path, cancelled: Callable[[], bool]) -> Iterator[None]:
    lock = FileLock(path)
    while not lock.is_locked:
        with suppress(Timeout):
            lock.acquire(timeout=0.2, poll_interval=0.005)
        if not lock.is_locked and cancelled():
            raise Cancelled
    try:
        yield
    finally:
        lock.release()
