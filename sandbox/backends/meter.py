"""Measures a job from outside. Control groups would be exact, but an ordinary user or container has none to give."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from sandbox.backends.protocol import Limits

THREADS_PER_PROCESS = 8
# What even an empty file counts for, so that the disk limit bounds the number of files too.
FILE_BYTES = 4096
# Others may free space as fast as a job takes it, so its files are counted now and then regardless.
COUNT_SECONDS, COUNT_SHARE = 2, 0.02


class Meter:
    def __init__(self, limits: Limits, folders: Sequence[Path], mounts: Sequence[Path]) -> None:
        """`folders` are the job's on the host; `mounts` are file systems that exist only inside the sandbox."""
        self._limits, self._folders, self._mounts = limits, folders, mounts
        # By way of the parent, as a folder may be gone when the job is over.
        volumes = [folder if folder.is_mount() else folder.resolve().parent for folder in folders]
        self._volumes = list({volume.stat().st_dev: volume for volume in volumes}.values())
        self._used = sum(map(_used_bytes, self._volumes))
        self._written_at_most = 0
        self._next_count = time.monotonic() + COUNT_SECONDS

    def exceeded(self, members: Sequence[psutil.Process]) -> str:
        threads = resident = 0
        for process in members:
            with suppress(psutil.Error):
                threads += process.num_threads()
                resident += process.memory_info().rss
        if max(len(members), threads // THREADS_PER_PROCESS) > self._limits.processes:
            return "processes"
        # The cheap figure counts shared pages once for each process, so it can only clear a job.
        if resident > self._limits.memory_bytes and sum(map(_own_memory, members)) > self._limits.memory_bytes:
            return "memory"
        return "disk" if self.disk_is_full(members) else ""

    def disk_is_full(self, members: Sequence[psutil.Process] = ()) -> bool:
        """Files are counted only once their volume has grown by enough, so a large repository costs nothing."""
        room = self._limits.disk_bytes - self._mounted_bytes(members)
        used = sum(map(_used_bytes, self._volumes))
        self._written_at_most += max(used - self._used, 0)
        self._used = used
        suspect, began = self._written_at_most >= room, time.monotonic()
        if not suspect and not (members and began >= self._next_count):
            return False
        self._written_at_most = _deleted_bytes(members)
        for size in _sizes(self._folders, unreadable=room if suspect else 0):
            self._written_at_most += size
            if self._written_at_most >= room:
                break
        self._next_count = began + max(COUNT_SECONDS, (time.monotonic() - began) / COUNT_SHARE)
        return self._written_at_most >= room

    def _mounted_bytes(self, members: Sequence[psutil.Process]) -> int:
        for process in members if self._mounts else ():
            root = Path(f"/proc/{process.pid}/root")
            with suppress(OSError):
                # The keeper's helpers, and a sandbox that is still being set up, see the host's root.
                if not root.samefile("/"):
                    return sum(_used_bytes(root / mount.relative_to("/")) for mount in self._mounts)
        return 0


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def cpu_seconds(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        times = process.cpu_times()
        return times.user + times.system + times.children_user + times.children_system
    return 0


def _own_memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        try:
            return int(process.memory_full_info().pss)
        except psutil.AccessDenied:
            return int(process.memory_info().rss)
    return 0


def _used_bytes(path: Path) -> int:
    volume = os.statvfs(path)
    return (volume.f_blocks - volume.f_bfree) * volume.f_frsize + (volume.f_files - volume.f_ffree) * FILE_BYTES


def _deleted_bytes(members: Sequence[psutil.Process]) -> int:
    """Files that have no name any more but are held open."""
    sizes = {}
    for process in members:
        with suppress(OSError):
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                held = descriptor.stat()
                if stat.S_ISREG(held.st_mode) and not held.st_nlink:
                    sizes[held.st_dev, held.st_ino] = held.st_blocks * 512
    return sum(sizes.values())


def _sizes(folders: Sequence[Path], unreadable: int) -> Iterator[int]:
    """The size of each file. A folder that cannot be read could hold anything, and counts as `unreadable`."""
    pending = [str(folder) for folder in folders if folder.is_dir()]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        yield max(entry.stat(follow_symlinks=False).st_blocks * 512, FILE_BYTES)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            yield unreadable
