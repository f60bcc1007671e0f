"""Small readings of Python source that the checks for faked passes share."""

import ast
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from runs.coding.parsing import PARSE_ERRORS, Function, parse_module, span, without
from sandbox.git.tree import Change

# Readers of the syntax tree recurse.
MOST_NESTING = 200
UNKNOWN: Hashable = object()
_OPERATORS: dict[type, Callable[[Any, Any], Hashable]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Div: operator.truediv,
}


@lru_cache(maxsize=16)
def parse(source: bytes | None) -> ast.Module | None:
    """None if this Python cannot read it."""
    return _unless_too_deep(_parsed(source))


@lru_cache(maxsize=16)
def parse_changed(change: Change) -> tuple[ast.Module | None, ast.Module | None]:
    """Both sides, less the functions that the change leaves as they are, which in a large file are nearly all."""
    old, new = _parsed(change.before), _parsed(change.after)
    old_lines, new_lines = ((side or b"").splitlines() for side in (change.before, change.after))
    # Under another encoding the same bytes are other code.
    is_recoded = old_lines[:2] != new_lines[:2] and b"coding" in b"".join(old_lines[:2] + new_lines[:2])
    if old and new and not is_recoded:
        before, after = _by_name(old), _by_name(new)
        same: set[Function] = set()
        for name, was in before.items():
            texts = [b"\n".join(old_lines[span(function)]) for function in was]
            is_same = texts == [b"\n".join(new_lines[span(function)]) for function in after.get(name, [])]
            # What one function imports, another may use.
            if is_same and not any(b"import" in text for text in texts):
                same.update(was, after[name])
        old, new = without(old, same.__contains__), without(new, same.__contains__)
    return _unless_too_deep(old), _unless_too_deep(new)


def _parsed(source: bytes | None) -> ast.Module | None:
    with suppress(*PARSE_ERRORS):
        return parse_module(source or b"")
    return None


def _unless_too_deep(module: ast.Module | None) -> ast.Module | None:
    level: list[ast.AST] = [module] if module else []
    for _ in range(MOST_NESTING):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return None if level else module


def _by_name(module: ast.Module) -> dict[str, list[Function]]:
    found = defaultdict(list)
    for name, function in functions(module):
        found[name].append(function)
    return found


def functions(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    """Every function and method with its dotted name, but not those inside a function."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, Function):
            yield prefix + node.name, node
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from functions(node, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix)


def constant(node: ast.AST | None, depth: int = 20) -> Hashable:
    """The value of an expression made of literals, with every collection as a tuple; otherwise UNKNOWN."""
    parts: list[ast.expr | None]
    match node:
        case ast.Constant(value=value):
            return value
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            parts = [*items]
        case ast.Dict(keys=keys, values=values):
            parts = [*keys, *values]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _calculated(ast.Sub(), 0, constant(operand, depth - 1) if depth else UNKNOWN)
        case ast.BinOp(left=left, op=op, right=right) if depth:
            return _calculated(op, constant(left, depth - 1), constant(right, depth - 1))
        case _:
            return UNKNOWN
    found = tuple(constant(part, depth - 1) if depth else UNKNOWN for part in parts)
    return UNKNOWN if UNKNOWN in found else found


def _calculated(op: ast.operator, left: Hashable, right: Hashable) -> Hashable:
    try:
        return _OPERATORS[type(op)](left, right)
    except (KeyError, TypeError, ArithmeticError):
        return UNKNOWN


def results(function: Function) -> set[Hashable]:
    """The constants that a function returns, and UNKNOWN if it returns anything else."""
    pending = [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]
    for value in pending:
        pending += [value.body, value.orelse] if isinstance(value, ast.IfExp) else []
    return {constant(value) for value in pending if not isinstance(value, ast.IfExp)}


def called_name(node: ast.AST) -> str:
    """The last name of what a call calls."""
    if not isinstance(node, ast.Call):
        return ""
    return node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_check(node: ast.AST) -> bool:
    """Whether this is an assertion that could fail."""
    if isinstance(node, ast.Assert):
        sides = [node.test.left, *node.test.comparators] if isinstance(node.test, ast.Compare) else [node.test]
        return any(constant(side) is UNKNOWN for side in sides)
    name = called_name(node).lstrip("_")
    return name.startswith(("assert", "check", "verify", "expect")) or name in ("raises", "warns", "fail")
