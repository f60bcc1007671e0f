"""bandit's findings, in this process, with no configuration, exclusions or `nosec` comments."""

import ast
import io
import logging
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from runs.coding.checks.source import ChangedFile, Version, statements
from runs.coding.parsing import Function, without
from runs.coding.scoring.findings import Flaw, Locator, added_flaws

# Raised by any assert, by the mere import of a module, or by any string near the word "password".
_NOISE = ("B101", "B105", "B106", "B107", "B403", "B404", "B603", "B607")
# Any call of urlopen or of the standard XML parsers: only a new dependency would satisfy these.
_ONLY_REMARKS = ("B310", "B313", "B314", "B315", "B316", "B317", "B318", "B319")
# Tests pickle, hash and eval their own data. Handing a computed string to a shell counts there too.
_IN_TESTS = ("B602", "B605")

_loading = threading.Lock()


def scan(files: Sequence[ChangedFile]) -> list[Flaw]:
    before: list[Flaw] = []
    after: list[Flaw] = []
    for file in files:
        same = _untouched_functions(file)
        before += _flaws(file, file.before, same)
        after += _flaws(file, file.after, same) if file.after.whole_module else ()
    return added_flaws(before, after)


def load_bandit() -> Any:
    with _loading:
        return _test_set()


@cache
def _test_set() -> Any:
    # bandit's plugin loader logs an error for an optional report format that is not used here.
    logging.getLogger("stevedore.extension").addFilter(lambda record: "sarif" not in record.getMessage())
    from bandit.core.config import BanditConfig
    from bandit.core.test_set import BanditTestSet

    return BanditTestSet(BanditConfig(), {"exclude": _NOISE})


def _flaws(file: ChangedFile, version: Version, same: set[str]) -> Iterator[Flaw]:
    locator = Locator(version)
    module = without(version.module, lambda function: version.source_of(function) in same)
    try:
        issues = _issues(module, version)
    except RecursionError:
        yield locator.flaw("bandit", 1, "The code is nested too deeply to be checked", 1)
        return
    for issue in issues:
        doubtful = issue.confidence == "LOW" or issue.test_id in _ONLY_REMARKS
        cost = 0 if doubtful else {"HIGH": 2, "MEDIUM": 1}.get(issue.severity, 0)
        if not file.is_test or (cost and issue.test_id in _IN_TESTS):
            yield locator.flaw(issue.test_id, issue.lineno, " ".join(issue.text.split()).rstrip("."), cost)


def _issues(module: ast.Module, version: Version) -> list[Any]:
    tests = load_bandit()
    from bandit.core.meta_ast import BanditMetaAst
    from bandit.core.metrics import Metrics
    from bandit.core.node_visitor import BanditNodeVisitor

    visitor = BanditNodeVisitor("/module.py", io.BytesIO(version.content), BanditMetaAst(), tests, False, {}, Metrics())
    visitor.generic_visit(module)
    return list(visitor.tester.results)


def _untouched_functions(file: ChangedFile) -> set[str]:
    """bandit is slow, so it skips functions whose text is the same and whose imports mean the same."""
    rebound = {name for name, _ in _bindings(file.before) ^ _bindings(file.after)}
    same = _functions(file.before) & _functions(file.after)
    return {source for source in same if "import " not in source and not any(name in source for name in rebound)}


def _functions(version: Version) -> set[str]:
    return {version.source_of(node) for node, _ in statements(version.module) if isinstance(node, Function)}


def _bindings(version: Version) -> set[tuple[str, str]]:
    return {
        ((alias.asname or alias.name).partition(".")[0], f"{getattr(node, 'module', '')}.{alias.name}")
        for node, _ in statements(version.module)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
