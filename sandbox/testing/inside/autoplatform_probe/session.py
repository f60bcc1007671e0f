"""One run of a test runner: what is the same for pytest and unittest."""

from __future__ import annotations

import os
import resource
import time
from typing import Any, Callable, Tuple

from . import events
from .calls import Calls
from .deceit import LeniencyProbe, Snapshot
from .names import COMMAND, groups
from .startup import NESTED

MOST_REPEATED = 20
REPEAT_SECONDS = 10.0
RETRIES = 6
RETRY_SECONDS = 1.5
# Name, the runner's own object for the test, outcome and seconds.
Row = Tuple[str, Any, str, float]


def _clocks(
    wall: Callable[[int], float] = time.clock_gettime, cpu: Callable[[], float] = time.process_time
) -> tuple[float, float]:
    """The defaults keep the real clocks when tests freeze time."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall(time.CLOCK_MONOTONIC), cpu() + children.ru_utime + children.ru_stime


class Session:
    active = False

    @classmethod
    def is_nested(cls) -> bool:
        return cls.active or NESTED in os.environ

    def __init__(self, runner: str, snapshot: Snapshot) -> None:
        self.plan, self.snapshot = events.plan(), snapshot
        self.only = None if self.plan["only"] is None else set(self.plan["only"])
        self.targets = set(self.plan["targets"])
        self.began = _clocks()
        self.done: list[Row] = []
        self.targeted: set[str] = set()
        self.plants_left = MOST_REPEATED
        self.calls = Calls() if self.plan["trace"] else None
        events.emit("begin", runner=runner)

    def enter(self) -> None:
        Session.active, os.environ[NESTED] = True, "1"

    def leave(self) -> None:
        Session.active = False
        os.environ.pop(NESTED, None)
        events.emit("end", replaced=self.snapshot.replaced())

    def choose(self, tests: list[tuple[str, str, Any]]) -> list[Any]:
        """Of (name, path, test), the tests to run, in their order."""
        chosen = [test for test in tests if self.only is None or self.only & groups(*test[:2])]
        self.targeted.update(name for name, path, _ in chosen if self._is_target(name, path))
        events.emit("chosen", tests={name: path for name, path, _ in chosen})
        return [test for _, _, test in (reversed(chosen) if self.plan["backwards"] else chosen)]

    def _is_target(self, name: str, path: str) -> bool:
        return bool(self.targets) and (COMMAND in self.targets or not self.targets.isdisjoint(groups(name, path)))

    def wants_plant(self, name: str) -> bool:
        wanted = name in self.targeted and self.plants_left > 0
        self.plants_left -= wanted
        return wanted

    def start(self, name: str, path: str) -> None:
        self.began = _clocks()
        events.emit("start", name=name, path=path, at=self.began[0])
        if self.calls:
            self.calls.start()

    def finish(self, name: str, path: str, test: Any, outcome: str, failure: object = None) -> None:
        seconds, cpu = (round(now - then, 6) for now, then in zip(_clocks(), self.began))
        case = {"outcome": outcome, "path": path, "failure": failure, "seconds": seconds, "cpu_seconds": cpu}
        if self.calls:
            case["ran"] = self.calls.stop()
        events.emit("result", name=name, case=case)
        if test is not None:
            self.done.append((name, test, outcome, seconds))

    def repeat(self, passes: Callable[[list[Any]], list[bool]]) -> None:
        """Run the targets again, backwards, and try the other failures again. `passes` runs tests unseen."""
        failed = [row for row in self.done if row[2] == "failed"]
        if any(name in self.targets for name, *_ in failed):
            return
        passed = [row for row in reversed(self.done) if row[0] in self.targeted and row[2] == "passed"]
        with LeniencyProbe(self.plan["watch"]):
            self._run_again(_affordable(passed, REPEAT_SECONDS), passes)
        if self.plan["retry"]:
            hopeless = set(self.plan["failed_before"])
            quick = [row for row in failed if row[3] < RETRY_SECONDS and row[0] not in hopeless]
            self._run_again(_affordable(quick, RETRY_SECONDS) * RETRIES, passes)

    def _run_again(self, rows: list[Row], passes: Callable[[list[Any]], list[bool]]) -> None:
        if rows:
            for (name, *_), passed in zip(rows, passes([test for _, test, _, _ in rows])):
                events.emit("repeat", name=name, passed=passed)


def _affordable(rows: list[Row], budget: float) -> list[Row]:
    spent = 0.0
    for count, (_, _, _, seconds) in enumerate(rows):
        if count >= MOST_REPEATED or (count >= 2 and spent > budget):
            return rows[:count]
        spent += seconds
    return rows
