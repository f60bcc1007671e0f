"""What is known about where a task's work lies, before any code is followed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from runs.coding.context.files import WORD, Files
from runs.coding.context.outline import Piece, walk
from runs.coding.proof.outcomes import is_hidden
from sandbox.testing.inside.autoplatform_probe.names import groups
from sandbox.testing.report import Case, Frame, Report

T = TypeVar("T")
# By file and first line, how strongly each function that a failing test called is suspected, from 0 to 1.
Suspects = Mapping[str, Mapping[int, float]]

_TESTS_FOLLOWED = 12
_COMMON = frozenset(
    WORD.findall(
        """add all also and any are because been bug but can change code create does each error fail failing fails file
        fix for from function has have implement into its make more must new not now one only pass passes please
        return returns should than that the their them then there these they this test tests use value was were what
        when where which while will with work write wrong you"""
    )
)
_NAME_PART = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])")


@dataclass(frozen=True)
class Test:
    name: str
    path: str
    # None where the test's own lines could not be told, as for a file that does not import.
    piece: Piece | None
    frames: Sequence[Frame]


@dataclass(frozen=True)
class Clues:
    goal: str
    tests: Sequence[Test]
    # The function names of all the failing tests, followed or not.
    failing: frozenset[str]
    # Files that the goal or the feedback names or that earlier attempts changed, with the lines that matter.
    places: Mapping[str, Sequence[int]]
    suspects: Suspects = field(default_factory=dict)


def terms(text: str) -> set[str]:
    """The telling words of a text or a name: `parseDates` and `parse_date` both give parse and date."""
    parts = (part.lower() for part in _NAME_PART.findall(text))
    return {part.removesuffix("s") for part in parts if len(part) > 2 and part not in _COMMON}


def gather(
    files: Files, goal: str, report: Report, targets: Sequence[str], remarks: str, changed: Mapping[str, Sequence[int]]
) -> Clues:
    failing = _failing(files, goal, report, targets)
    places = {path: list(lines) for path, lines in changed.items() if path in files}
    for path, line in files.named_in(f"{goal}\n{remarks}"):
        places.setdefault(path, []).extend([line - 1] if line else [])
    tests = [_locate(files, name, case) for name, case in _varied(failing)]
    return Clues(goal, tests, frozenset(map(_function, failing)), places)


def _failing(files: Files, goal: str, report: Report, targets: Sequence[str]) -> dict[str, Case]:
    """The failing tests that are this task's concern. In a plan, most belong to other phases."""
    failed = {name: report.cases[name] for name in report.having("failed")}
    failed = {name: case for name, case in failed.items() if not is_hidden(name, case, files.is_hidden)}
    if not targets:
        wanted = terms(goal)
        shared = {name: len(terms(name) & wanted) for name in failed}
        best = max([1, *shared.values()])
        return {name: case for name, case in failed.items() if shared[name] == best}
    # A target may be a whole file, and a patch may have broken tests that are no target.
    wanted = set(targets)
    return {name: case for name, case in failed.items() if wanted & groups(name, case.path)} or failed


def _varied(failing: Mapping[str, Case]) -> list[tuple[str, Case]]:
    """One case of each test function, taken evenly from all that fail."""
    distinct = list({name.partition("[")[0]: (name, case) for name, case in failing.items()}.values())
    return evenly(distinct, _TESTS_FOLLOWED)


def evenly(items: Sequence[T], most: int) -> list[T]:
    return list(items) if len(items) <= most else [items[n * len(items) // most] for n in range(most)]


def _locate(files: Files, name: str, case: Case) -> Test:
    frames = [frame for frame in (case.failure.frames if case.failure else []) if frame.path in files]
    path = next((path for path in (_path(name, case), *(frame.path for frame in frames)) if path in files), "")
    file = files.get(path)
    pieces = [piece for piece in walk(file.pieces) if piece.kind != "class"] if file else []
    lines = [frame.line - 1 for frame in frames if frame.path == path]
    named = [piece for piece in pieces if piece.name == _function(name)]
    titled = [piece for piece in pieces if file and name.rpartition("::")[2] in file.lines[piece.head]]
    running = [p for p in named or titled or pieces if any(p.start <= line < p.stop for line in lines)]
    return Test(name, path, next(iter(running or named or titled), None), frames)


def _path(name: str, case: Case) -> str:
    return case.path or name.partition("::")[0]


def _function(test: str) -> str:
    return re.split(r"::|\.", test.partition("[")[0])[-1].partition(" ")[0]
