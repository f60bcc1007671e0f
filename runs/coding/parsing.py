"""Parsing a patch's Python, and leaving out the functions that need no reading."""

import ast
import copy
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = TypeVar("Scope", ast.Module, ast.ClassDef)

# The parser reports absurd nesting as either of the last two.
PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
FILENAME = "<patch>"

# An odd escape in someone's string is not the platform's to print.
warnings.filterwarnings("ignore", module=FILENAME)


@lru_cache(maxsize=16)
def parse_module(source: str | bytes) -> ast.Module:
    """The checks, the score and the proof share the tree, so none may change it."""
    try:
        return ast.parse(source, FILENAME)
    except SystemError:
        # Early releases of Python 3.11 share the parser's depth count between threads.
        return ast.parse(source, FILENAME)


def span(function: Function) -> slice:
    """Its lines, decorators included."""
    return slice(min([function.lineno, *(each.lineno for each in function.decorator_list)]) - 1, function.end_lineno)


def without(scope: Scope, is_dropped: Callable[[Function], bool]) -> Scope:
    """A copy that lacks these functions and methods."""
    rest = copy.copy(scope)
    kept = (node for node in scope.body if not (isinstance(node, Function) and is_dropped(node)))
    rest.body = [without(node, is_dropped) if isinstance(node, ast.ClassDef) else node for node in kept]
    return rest
