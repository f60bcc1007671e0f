"""Questions about a report, where a name may be a test's or that of a group: a function, class, file or folder."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from itertools import islice

from sandbox.testing.inside.autoplatform_probe.names import groups
from sandbox.testing.report import COMMAND, CRASH, HANG, Case, Report


class Outcomes:
    def __init__(self, report: Report, known_failures: Iterable[str] = ()) -> None:
        self.report = report
        self._passes: dict[str, int] = {}
        self.excused = {test for name in known_failures for test in self.find(name)}

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        members = defaultdict(list)
        for name, case in self.report.cases.items():
            for group in groups(name, case.path):
                members[group].append(name)
        return dict(members)

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        endings = defaultdict(list)
        for group in self._members:
            for mark in re.finditer(r"::|/|\.(?!py\b)| > ", group.partition("[")[0]):
                endings[group[mark.end() :]].append(group)
        return dict(endings)

    @cached_property
    def obstacles(self) -> list[str]:
        """Failures that keep other tests from running: a hang, a crash, a file that cannot be loaded."""
        return [
            name
            for name, case in self.report.cases.items()
            if case.failure and (case.failure.exception in (HANG, CRASH) or name in (case.path, COMMAND))
        ]

    def failed_around(self, name: str, path: str) -> bool:
        """Whether the test failed, or never ran because what holds it failed."""
        cases = self.report.cases
        if name in cases:
            return cases[name].outcome == "failed"
        if self.report.runner == "junit" and not path:
            return bool(self.obstacles)
        around = groups(name, path) | ({COMMAND} if len(cases) == 1 else set())
        return any(cases[group].outcome == "failed" for group in around if group in cases)

    def failed_a_check(self, name: str) -> bool:
        """Whether the test got as far as being run, and failed for more than a missing name."""
        failure = self.report.cases[name].failure if name in self.report.cases else None
        return failure is not None and failure.exception not in ("ImportError", "ModuleNotFoundError", "AttributeError")

    def is_renamed(self, name: str, at_least: int = 1) -> bool:
        """Whether a case is gone but its function has as many that pass: parameters may be random, or hold the time."""
        function = name.partition("[")[0]
        return function != name and name not in self.report.cases and self.passes_in(function) >= at_least

    def runs_nothing_in(self, file: str) -> bool:
        """Whether the file was loaded, and holds no tests but skipped ones."""
        if file in self.report.cases and self.report.cases[file].path != file:
            return False  # a single test
        outcomes = {self.report.cases[test].outcome for test in self.members(file)}
        return outcomes == {"skipped"} or (not outcomes and file in (self.report.files or ()))

    def passes_in(self, group: str) -> int:
        if group not in self._passes:
            self._passes[group] = sum(self.report.cases[test].outcome == "passed" for test in self.members(group))
        return self._passes[group]

    def members(self, name: str) -> list[str]:
        return list(self.report.cases) if name in (COMMAND, ".") else self._members.get(name, [])

    def find(self, typed: str) -> list[str]:
        """The tests that a person means, who may write a name in either runner's way or leave its start out."""
        name = typed.strip().removeprefix("./").rstrip("/")
        dotted = name.replace(".py::", ".").replace("::", ".").replace("/", ".")
        if exact := self.members(name) or self.members(dotted):
            return exact
        return [test for group in self._by_ending.get(name, []) for test in self._members[group]]

    def passed(self, name: str) -> bool:
        """A group has passed if some test of it did and none failed."""
        if self.report.runner == "exit-code":
            name = COMMAND
        if name in self.report.cases and name != COMMAND:
            return self.report.cases[name].outcome == "passed"
        tests = self.members(name) or self.find(name)
        outcomes = {self.report.cases[test].outcome for test in tests if test not in self.excused}
        return "passed" in outcomes and "failed" not in outcomes


def is_among(name: str, case: Case, names: Collection[str]) -> bool:
    """Whether a test is one of these, or belongs to one of them."""
    return COMMAND in names or "." in names or any(group in names for group in groups(name, case.path))


def is_hidden(name: str, case: Case | None, hidden: Callable[[str], bool]) -> bool:
    paths = [name.partition("::")[0], *([case.path] if case else [])]
    return any(path and hidden(path) for path in paths)


def listed(names: Collection[str], most: int = 5) -> str:
    shown = ", ".join(name[:200] for name in islice(names, most))
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
