"""A changed file as text and as Python, for the checks, the analysis and the risk alike."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source
from pathlib import PurePosixPath

from runs.coding.parsing import PARSE_ERRORS, Function, parse_module, span
from runs.coding.proof.layout import is_test_path
from sandbox.git.tree import LINK, SUBMODULE, Change

_TEST_MATERIAL = re.compile(
    r"(?i)(?:data|cases|fixtures?|samples?|examples?|inputs?|resources|assets|files|corpus|golden|snapshots)_*/"
    r"|invalid|broken|malformed|corrupt|empty|(?<![a-z])bad|syntax.?error"
)
_STARTS_STATEMENT = re.compile(r"(?!(?:else|elif|except|finally)\b)[A-Za-z_@]")


def parse_readable(text: str) -> ast.Module:
    """Leaves out the top-level statements that this Python cannot read, as the project's may be newer."""
    lines = text.split("\n")
    for _ in range(20):
        try:
            return parse_module("\n".join(lines))
        except PARSE_ERRORS as error:
            bad = (getattr(error, "lineno", None) or 1) - 1
            starts = [index for index, line in enumerate(lines) if _STARTS_STATEMENT.match(line)]
            start = max((index for index in starts if index <= bad), default=0)
            end = min((index for index in starts if index > bad), default=len(lines))
            lines[start:end] = [""] * (end - start)
    return parse_module("")


def statements(node: ast.AST) -> Iterator[tuple[ast.AST, tuple[ast.AST, ...]]]:
    """Each statement with those that enclose it, in order. Expressions, which are most of a tree, are not entered."""
    pending: list[tuple[ast.AST, tuple[ast.AST, ...]]] = [(node, ())]
    while pending:
        current, around = pending.pop()
        yield current, around
        fields = ("body", "handlers", "cases", "orelse", "finalbody")
        if inner := [child for field in fields for child in getattr(current, field, ())]:
            within = (*around, current)
            pending += [(child, within) for child in reversed(inner)]


@dataclass(frozen=True)
class Version:
    """A file on one side of a patch. A file that is not there is empty."""

    path: str
    content: bytes

    @cached_property
    def text(self) -> str:
        if self.is_python:
            with suppress(SyntaxError, ValueError, LookupError):  # The syntax check reports these.
                return decode_source(self.content)
        return self.content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def tally(self) -> Counter[str]:
        return Counter(filter(None, map(str.strip, self.lines)))

    @cached_property
    def whole_module(self) -> ast.Module | None:
        try:
            return parse_module(self.content)
        except PARSE_ERRORS:
            return None

    @cached_property
    def module(self) -> ast.Module:
        return self.whole_module or parse_readable(self.text)

    @property
    def is_python(self) -> bool:
        return self.path.endswith((".py", ".pyi", ".pyw"))

    def source_of(self, function: Function) -> str:
        return "\n".join(self.lines[span(function)])


class ChangedFile:
    def __init__(self, change: Change) -> None:
        self.path, self.name = change.path, PurePosixPath(change.path).name
        self.suffix = PurePosixPath(change.path).suffix.lower()
        self.is_new, self.is_deleted = change.before is None, change.after is None
        self.before = Version(change.path, change.before or b"")
        self.after = Version(change.path, change.after or b"")
        self.is_test = is_test_path(change.path)

    @property
    def is_fixture(self) -> bool:
        """Material that tests or generators read, which may be wrong on purpose."""
        if re.fullmatch(r"test_.*\.py|.*_test\.py|conftest\.py", self.name):
            return False
        is_material = self.is_test and bool(_TEST_MATERIAL.search(self.path))
        # No module can be imported from a folder named by a template, as cookiecutter's are.
        return is_material or bool(re.search(r"\{\{.*\}\}.*/", self.path))

    @property
    def is_python_code(self) -> bool:
        return self.after.is_python and not self.is_fixture

    @cached_property
    def added(self) -> Counter[str]:
        """Lines that only moved or were indented are neither added nor removed."""
        return self.after.tally - self.before.tally

    @cached_property
    def removed(self) -> Counter[str]:
        return self.before.tally - self.after.tally


def changed_files(patch: Iterable[Change]) -> list[ChangedFile]:
    files = [ChangedFile(c) for c in patch if c.mode not in (LINK, SUBMODULE) and c.before != c.after]
    # Tests are judged leniently, so a file that the product starts to import is no test, wherever it lies.
    product = (file for file in files if file.after.is_python and not file.is_test)
    imports = (line for file in product for line in file.added if line.startswith(("import ", "from ")))
    imported = [set(re.findall(r"\w+", line)) for line in imports if "test" in line or "spec" in line]
    for file in files:
        names = set(file.path.removesuffix(".py").removesuffix("/__init__").split("/")[-2:])
        if file.is_test and any(names <= line or (file.name[:-3] in line and "test" in file.name) for line in imported):
            file.is_test = False
    return files
