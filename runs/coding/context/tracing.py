"""Runs a few tests again to see what they call. What only failing tests call is the likeliest place of a fault."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from runs.coding.context.clues import Clues, Suspects, evenly
from runs.coding.context.files import Files
from sandbox.testing.report import Report
from sandbox.testing.suite import Plan

# The seconds that the traced tests of each kind may have taken when they were not traced.
_FAILING_SECONDS, _PASSING_SECONDS, _PASSING = 2.0, 0.3, 60


def trace_plan(files: Files, clues: Clues, report: Report) -> Plan | None:
    """None where no failing test can be traced quickly. The passing tests most like them tell the most."""
    quick = [test.name for test in clues.tests if test.piece and report.cases[test.name].seconds < _FAILING_SECONDS]
    failing = _within(report, quick, _FAILING_SECONDS)
    if not failing or report.runner not in ("pytest", "unittest"):
        return None
    paths = {report.cases[name].path for name in failing}
    passed = [name for name in report.having("passed") if not files.is_hidden(report.cases[name].path)]
    beside = [name for name in passed if report.cases[name].path in paths]
    others = [name for name in passed if report.cases[name].path not in paths]
    passing = _within(report, evenly(beside, _PASSING) or evenly(others, _PASSING // 6), _PASSING_SECONDS)
    chosen = [*failing, *passing]
    return Plan(only=chosen, files=sorted({report.cases[name].path for name in chosen}), trace=True)


def suspects(traced: Report) -> Suspects:
    """A variant of Ochiai's measure that weighs the failing tests more: a fault is on the way of all of them."""
    failing, passing = (Counter(_calls(traced, traced.having(outcome))) for outcome in ("failed", "passed"))
    failed, passed = len(traced.having("failed")), len(traced.having("passed"))
    found: dict[str, dict[int, float]] = {}
    for (path, line), count in failing.items():
        innocence = math.sqrt(passing[path, line] / max(passed, 1))
        found.setdefault(path, {})[line] = (count / failed) ** 2 * (1 - innocence / 2)
    return found


def _calls(traced: Report, tests: Iterable[str]) -> Iterator[tuple[str, int]]:
    return ((path, line - 1) for name in tests for path, lines in traced.cases[name].ran.items() for line in lines)


def _within(report: Report, tests: Sequence[str], seconds: float) -> list[str]:
    cheapest = sorted(tests, key=lambda name: report.cases[name].cpu_seconds)
    spent = accumulate(report.cases[name].cpu_seconds for name in cheapest)
    return [name for name, total in zip(cheapest, spent, strict=True) if total <= seconds]
