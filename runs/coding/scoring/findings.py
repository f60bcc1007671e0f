"""What an analyser found, and which of its findings a patch added."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from pydantic import BaseModel

from runs.coding.checks.source import Version, statements
from runs.coding.parsing import Function
from runs.coding.secrets import mask


class Flaw(BaseModel):
    rule: str
    path: str
    line: int
    message: str
    # Points that it costs. One that costs none is shown as a remark.
    cost: int = 1
    # These two tell a flaw that moved from a new one.
    code: str = ""
    function: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message} ({self.rule})"


class Locator:
    """Makes the flaws of one version of a file."""

    def __init__(self, version: Version) -> None:
        self.version = version
        self._functions: dict[int, str] | None = None

    def flaw(self, rule: str, line: int, message: str, cost: int) -> Flaw:
        if self._functions is None:
            functions = (node for node, _ in statements(self.version.module) if isinstance(node, Function))
            self._functions = {n: f.name for f in functions for n in range(f.lineno, (f.end_lineno or 0) + 1)}
        code = "".join(self.version.lines[line - 1 : line]).strip()[:300]
        return Flaw(
            rule=rule,
            path=self.version.path,
            line=line,
            message=mask(message),
            cost=cost,
            code=mask(code),
            function=self._functions.get(line, ""),
        )


def added_flaws(before: Sequence[Flaw], after: Sequence[Flaw]) -> list[Flaw]:
    """Each old flaw excuses one new one: the same line wherever it moved, else one of its kind in the same function."""
    keys: list[Callable[[Flaw], Hashable]] = [
        lambda flaw: (flaw.path, flaw.function, flaw.code),
        lambda flaw: re.sub(r"[\s\"']", "", flaw.code),
        lambda flaw: (flaw.path, flaw.function),
        # A function that was renamed is exactly as complex as it was.
        lambda flaw: flaw.message.rpartition("(")[2] if flaw.rule == "C901" else id(flaw),
    ]
    old, new = list(before), list(after)
    for key in keys:
        unmatched = defaultdict(list)
        for flaw in old:
            unmatched[_kind(flaw), key(flaw)].append(flaw)
        new = [flaw for flaw in new if not ((twins := unmatched[_kind(flaw), key(flaw)]) and twins.pop())]
        old = [flaw for twins in unmatched.values() for flaw in twins]
    return new


def _kind(flaw: Flaw) -> Hashable:
    # Messages quote line numbers and counts, which move.
    return flaw.rule, flaw.cost, flaw.rule == "C901" or re.sub(r"\b\d+\b", "", flaw.message)
