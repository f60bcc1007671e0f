"""One writer at a time in a person's repository, and clearing the lock files that a killed one left."""

import fcntl
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

# A live git keeps an empty lock file for an instant. One that outlasts this is the dead writer's.
SETTLE_SECONDS = 1.0


@dataclass(frozen=True)
class Turn:
    descriptor: int

    def may_leave(self, id: str, locks: Sequence[Path]) -> None:
        os.pwrite(self.descriptor, json.dumps([id, *map(str, locks)]).encode(), 0)


@contextmanager
def take_turn(git_dir: Path) -> Iterator[Turn]:
    """The note is emptied however the turn ends, short of a kill. A child given the descriptor prolongs the turn."""
    with (git_dir / "autoplatform-turn").open("a+b", buffering=0) as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        note.seek(0)
        if left := note.read():
            id, *locks = json.loads(left)
            clear_left(id, [Path(lock) for lock in locks])
            note.truncate(0)
        try:
            yield Turn(note.fileno())
        finally:
            note.truncate(0)


def clear_left(id: str, locks: Sequence[Path]) -> None:
    for lock in locks:
        with suppress(FileNotFoundError):
            seen = lock.stat()
            time.sleep(min(SETTLE_SECONDS, max(0, seen.st_mtime + SETTLE_SECONDS - time.time())))
            if lock.stat().st_mtime_ns == seen.st_mtime_ns and lock.read_bytes().strip() in (b"", id.encode()):
                lock.unlink()
