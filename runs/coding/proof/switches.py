"""Tests that skip on a name which the patch sets, in a file that the base could not load and so has no results for."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from runs.coding.proof.outcomes import listed
from runs.coding.proof.syntax import called_name, parse
from sandbox.git.tree import Change, Tree
from sandbox.testing.report import Report

_SKIPS = {"skip", "skipif", "skipIf", "skipUnless", "skipTest", "SkipTest", "xfail"}
_OF_THE_HOST = {"os", "sys", "platform"}
_DEFINED = re.compile(rb"(?:def|class) (\w+)|(\w+)['\"]?\]? ?(?:=(?!=)|: *[^ #])")


def switched_off(base: Tree, baseline: Report, report: Report, source: Sequence[Change]) -> Iterator[str]:
    skipping = {report.cases[name].path for name in report.having("skipped") if name not in baseline.cases}
    unloaded = skipping & {case.path for case in baseline.cases.values() if case.failure}
    written = {name for change in source for name in _set_by(change)} if unloaded else set()
    for path in sorted(unloaded):
        module = parse(base.read(path))
        if module and (flags := sorted(_skips_on(module) & written)):
            yield f"Tests in {path} are skipped, on a condition that the patch decides: {listed(flags)}."


def _set_by(change: Change) -> set[str]:
    added = set((change.after or b"").splitlines()) - set((change.before or b"").splitlines())
    return {(found[1] or found[2]).decode() for line in added if (found := _DEFINED.search(line[:200]))}


def _skips_on(module: ast.Module) -> set[str]:
    """The names in the conditions of a file's skips, and in what those names stand for."""
    conditions: list[ast.AST] = []
    for node in ast.walk(module):
        if isinstance(node, ast.If) and any(map(_is_skip, [*node.body, *node.orelse])):
            conditions.append(node.test)
        elif isinstance(node, ast.Call) and called_name(node) in _SKIPS:
            conditions += [*node.args[:1], *(each.value for each in node.keywords if each.arg == "condition")]
    bindings, names = _bindings(module), list(_names(conditions))
    for name in names:
        names += _names(bindings.pop(name, []))
    return set(names)


def _is_skip(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr | ast.Raise) and any(
        called_name(node) in _SKIPS for node in ast.iter_child_nodes(statement)
    )


def _bindings(module: ast.Module) -> dict[str, list[ast.AST]]:
    """What each name of a file stands for: a value, a helper's body or an import under another name."""
    found: dict[str, list[ast.AST]] = defaultdict(list)
    for node in module.body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                found[name].append(value)
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                found[name].append(value)
            case ast.FunctionDef(name=name, body=body):
                found[name] += body
            case ast.ImportFrom(names=aliases):
                found |= {alias.asname: [ast.Name(alias.name)] for alias in aliases if alias.asname}
    return found


def _names(expressions: Sequence[ast.AST]) -> set[str]:
    nodes = (node for expression in expressions for node in ast.walk(expression))
    # `os.name` is not the patch's to decide, whatever else it calls `name`.
    own = (node for node in nodes if getattr(getattr(node, "value", None), "id", "") not in _OF_THE_HOST)
    words = (getattr(node, field, None) for node in own for field in ("id", "attr", "value"))
    return {word for word in words if isinstance(word, str)}
