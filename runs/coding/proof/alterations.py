"""Tells adding to a test file from changing what is in it."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from runs.coding.parsing import Function
from runs.coding.proof.syntax import (
    UNKNOWN,
    called_name,
    functions,
    is_check,
    is_docstring,
    parse,
    parse_changed,
    results,
)
from sandbox.git.tree import Change

# Names by which a test module or a conftest.py steers the runner, or reaches into every test.
_STEERING = re.compile(
    r"pytest_\w+|pytestmark|collect_ignore\w*|load_tests|__test__|__unittest\w+|failureException|run|__call__"
    r"|(async)?(set_?up|tear_?down)\w*|assert(Equal|True|False|Is|In|Raises|AlmostEqual)",
    re.IGNORECASE,
)
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".go", ".rs", ".rb", ".java", ".kt", ".cs", ".php")
_IMPORT_LINE = re.compile(rb"\s*(import|use|using|#include)\b|.*\brequire\(")
_CHECK_WORD = re.compile(rb"\b(assert|expect|should|t\.(Error|Fatal))")
_EVASIONS = ("skip", "skipif", "skipIf", "skipTest", "xfail", "expectedFailure", "suppress", "importorskip")


def alters(change: Change) -> bool:
    """Whether a change to a test file does more than add tests, fixtures and what they need."""
    if change.after is None:
        return True
    if change.before is None and not change.path.endswith("conftest.py"):
        return False
    if change.path.endswith(".py") and (old := parse(change.before)) and (new := parse(change.after)):
        return not _only_gains(old.body, new.body)
    if change.path.endswith(_SCRIPTS) and not change.path.endswith("conftest.py"):
        lines = iter(change.after.splitlines())
        return not all(line in lines for line in (change.before or b"").splitlines() if not _IMPORT_LINE.match(line))
    return True


def guts(change: Change) -> bool:
    """Whether tests that are still there check less than they did, or have been given a way out."""
    if not change.path.endswith(".py"):
        return checks_gained(change) < 0 and change.after is not None
    return any(
        _checks(new) < _checks(old) or _ways_out(new) > _ways_out(old)
        for old, new in _surviving(change)
        if old.name.startswith("test")
    )


def weakens(change: Change, names: Collection[str]) -> bool:
    """Whether one of these functions has lost an assertion as it was written, or has gained a way around them."""
    return bool(names) and any(
        not _assertions(old) <= _assertions(new) or _ways_out(new) > _ways_out(old)
        for old, new in _surviving(change)
        if old.name in names and not _mends_a_precondition(old, new)
    )


def _mends_a_precondition(old: Function, new: Function) -> bool:
    """A function that works out a result is no test's helper. It may reword what it demands of its arguments."""
    if UNKNOWN not in results(old) or is_check(ast.Call(ast.Name(old.name), [], [])):
        return False
    opening = takewhile(lambda statement: isinstance(statement, ast.Assert) or is_docstring(statement), old.body)
    preconditions = {ast.dump(node) for node in opening if not any(map(_calls_other_code, ast.walk(node)))}
    return _assertions(old) - _assertions(new) <= preconditions and len(_assertions(new)) >= len(_assertions(old))


def _calls_other_code(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and not hasattr(builtins, called_name(node))


def _surviving(change: Change) -> list[tuple[Function, Function]]:
    old, new = parse_changed(change)
    before, after = dict(functions(old)) if old else {}, dict(functions(new)) if new else {}
    return [(function, after[name]) for name, function in before.items() if name in after]


def _assertions(function: Function) -> set[str]:
    raising = (node for node in ast.walk(function) if isinstance(node, ast.If) and isinstance(node.body[0], ast.Raise))
    return {ast.dump(node) for node in (*filter(is_check, ast.walk(function)), *(node.test for node in raising))}


def checks_gained(change: Change) -> int:
    if change.path.endswith(".py"):
        return _checks(parse(change.after)) - _checks(parse(change.before))
    return len(_CHECK_WORD.findall(change.after or b"")) - len(_CHECK_WORD.findall(change.before or b""))


def alters_tests_within(change: Change) -> bool:
    """For a file that holds both code and tests: whether a test function or a doctest example is no longer there."""
    old, new = parse(change.before), parse(change.after)
    if change.path.endswith(".py") and old and new:
        after = dict(functions(new))
        tests = ((name, function) for name, function in functions(old) if function.name.startswith("test"))
        if not all(name in after and _grew(function, after[name]) for name, function in tests):
            return True
        if _rebinds_what_tests_use(old, new):
            return True
    if not change.path.endswith((".py", ".md", ".rst", ".txt")):
        after_lines = set((change.after or b"").splitlines())
        return any(_CHECK_WORD.search(line) for line in set((change.before or b"").splitlines()) - after_lines)
    return not _examples(change.before) <= _examples(change.after)


def _rebinds_what_tests_use(old: ast.Module, new: ast.Module) -> bool:
    """An import may be the tests' subject, and a value their expectation. A function may be the code under test."""
    tests = (function for _, function in functions(old) if function.name.startswith("test"))
    used = {node.id for test in tests for node in ast.walk(test) if isinstance(node, ast.Name)}
    before, after = _contents(old.body)[0], _contents(new.body)[0]
    return any(
        name in used and name in after and not _grew(node, after[name])
        for name, node in before.items()
        if not isinstance(node, Function | ast.ClassDef)
    )


def _examples(text: bytes | None) -> set[tuple[bytes, ...]]:
    found = re.findall(rb"^[ \t]*>>>.*(?:\n[ \t]*(?!>>>|\"\"\"|''')\S.*)*", text or b"", re.MULTILINE)
    return {tuple(example.split()) for example in found}


def _checks(scope: ast.AST | None) -> int:
    return sum(map(is_check, ast.walk(scope))) if scope else 0


def _ways_out(function: Function) -> int:
    return sum(
        isinstance(node, ast.ExceptHandler)
        or getattr(node, "attr", called_name(node)) in _EVASIONS
        or (isinstance(node, ast.BoolOp) and any(isinstance(value, ast.Constant) for value in node.values))
        for node in ast.walk(function)
    ) + sum(isinstance(statement, ast.Return) for statement in function.body)


def _only_gains(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> bool:
    (before, old_effects), (after, new_effects) = _contents(old), _contents(new)
    if old_effects != new_effects:
        return False
    for name, node in before.items():
        if not (_grew(node, after[name]) if name in after else isinstance(node, ast.alias)):
            return False
    return not any(_steers(name, node) for name, node in after.items() if name not in before)


def _contents(body: Sequence[ast.stmt]) -> tuple[dict[str, ast.AST], list[str]]:
    """What each name ends up bound to, and the statements that do anything else."""
    names: dict[str, ast.AST] = {}
    effects = []
    for node in _flattened(body):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names[node.name] = node
            case ast.Import() | ast.ImportFrom():
                module = getattr(node, "module", "")
                for alias in node.names:
                    origin = f"{module}.{alias.name}"
                    names[origin if alias.name == "*" else alias.asname or alias.name] = ast.alias(origin)
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                names[name] = node
            case _ if not (is_docstring(node) or isinstance(node, ast.Pass)):
                effects.append(ast.dump(node))
    return names, effects


def _flattened(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.If):
            if "__main__" not in ast.dump(node.test):
                yield from _flattened([*node.body, *node.orelse])
        elif isinstance(node, ast.Try):
            handled = [statement for handler in node.handlers for statement in handler.body]
            yield from _flattened([*handled, *node.body, *node.orelse, *node.finalbody])
        else:
            yield node


def _steers(name: str, node: ast.AST) -> bool:
    decorators = getattr(node, "decorator_list", [])
    # Only a TestCase's own run() steers; a function of that name is an everyday helper.
    is_helper = name == "run" and isinstance(node, Function) and "self" not in (a.arg for a in node.args.args)
    return bool(_STEERING.fullmatch(name) and not is_helper) or any(
        "autouse" in ast.dump(decorator) for decorator in decorators
    )


def _grew(old: ast.AST, new: ast.AST) -> bool:
    """Whether `new` is `old` with at most more members, more statements at its end, or more rows of cases."""
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        heads = [[ast.dump(part) for part in (*node.bases, *node.keywords)] for node in (old, new)]
        return heads[0] == heads[1] and _same_decorators(old, new) and _only_gains(old.body, new.body)
    if isinstance(old, Function) and isinstance(new, Function):
        before, after = ([ast.dump(s) for s in node.body if not is_docstring(s)] for node in (old, new))
        kept = after[: len(before)] if old.name.startswith("test") else after
        return before == kept and ast.dump(old.args) == ast.dump(new.args) and _same_decorators(old, new)
    if isinstance(old, ast.Assign) and isinstance(new, ast.Assign):
        return _more_rows(old.value, new.value)
    return ast.dump(old) == ast.dump(new)


def _same_decorators(old: Function | ast.ClassDef, new: Function | ast.ClassDef) -> bool:
    if len(old.decorator_list) != len(new.decorator_list):
        return False
    for before, after in zip(old.decorator_list, new.decorator_list, strict=True):
        if isinstance(before, ast.Call) and isinstance(after, ast.Call) and called_name(before) == "parametrize":
            same_call = ast.dump(before.func) == ast.dump(after.func) and len(before.args) == len(after.args)
            if not (same_call and all(map(_more_rows, before.args, after.args))):
                return False
        elif ast.dump(before) != ast.dump(after):
            return False
    return True


def _more_rows(old: ast.expr, new: ast.expr) -> bool:
    if isinstance(old, ast.List | ast.Tuple) and isinstance(new, ast.List | ast.Tuple):
        return set(map(ast.dump, old.elts)) <= set(map(ast.dump, new.elts))
    return ast.dump(old) == ast.dump(new)
