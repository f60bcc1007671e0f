"""Which of the project's functions a test calls."""

from __future__ import annotations

import sys
from types import FrameType

from . import events


class Calls:
    def __init__(self) -> None:
        self.seen: set[tuple[str, int]] = set()

    def start(self) -> None:
        self.seen.clear()
        sys.settrace(self._note)

    def stop(self) -> dict[str, list[int]]:
        """The first line of each function that was called, by file."""
        sys.settrace(None)
        ran: dict[str, list[int]] = {}
        for file, line in sorted(self.seen):
            if path := events.relative(file):
                ran.setdefault(path, []).append(line)
        self.seen.clear()
        return ran

    def _note(self, frame: FrameType, event: str, value: object) -> None:
        self.seen.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))
