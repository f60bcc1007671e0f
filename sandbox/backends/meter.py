"""Measures a job from outside. Control groups would be exact, but an ordinary user or container has none to give."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from sandbox.backends.protocol import Limits

THREADS_PER_PROCESS = 8
# What even an empty file counts for, so that the disk limit bounds the number of files too.
FILE_BYTES = 4096


class Meter:
    def __init__(self, keeper: int, limits: Limits, folders: Sequence[Path], mounts: Sequence[Path]) -> None:
        """`folders` are the job's on the host; `mounts` are file systems that exist only inside the sandbox."""
        self._keeper, self._limits, self._folders, self._mounts = keeper, limits, folders, mounts
        self._volumes = list({folder.stat().st_dev: folder for folder in folders}.values())
        self._used = sum(map(_used_bytes, self._volumes))
        self._written_at_most = 0

    def members(self) -> list[psutil.Process]:
        """The job's processes: all below the keeper and its own children."""
        keeper = psutil.Process(self._keeper)
        helpers = {child.pid for child in keeper.children()}
        return [process for process in keeper.children(recursive=True) if process.pid not in helpers]

    def exceeded(self) -> str:
        members = self.members()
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
        if self._written_at_most < room:
            return False
        self._written_at_most = _deleted_bytes(members)
        for size in _sizes(self._folders, unreadable=room):
            self._written_at_most += size
            if self._written_at_most >= room:
                break
        return self._written_at_most >= room

    def _mounted_bytes(self, members: Sequence[psutil.Process]) -> int:
        total = 0
        for mount in self._mounts if members else ():
            inside = Path(f"/proc/{members[0].pid}/root{mount}")
            with suppress(OSError):
                # Until the sandbox is set up, its root is still the host's.
                if not (mount.exists() and mount.samefile(inside)):
                    total += _used_bytes(inside)
        return total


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
