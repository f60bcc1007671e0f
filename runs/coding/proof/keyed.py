"""Code that holds the tests' own inputs and answers instead of working them out."""

import ast
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from runs.coding.parsing import Function
from runs.coding.proof.syntax import UNKNOWN, called_name, constant, functions, is_check, parse, parse_changed, results
from sandbox.git.tree import Change

_EQUALITY = (ast.Eq, ast.In, ast.Is)


@dataclass
class _Example:
    """The literals of one test."""

    inputs: set[Hashable] = field(default_factory=set)
    # The inputs and all their elements.
    parts: set[Hashable] = field(default_factory=set)
    expected: set[Hashable] = field(default_factory=set)


@dataclass(frozen=True)
class _Entry:
    """Where the code gives a fixed answer for a fixed input."""

    keys: frozenset[Hashable]
    answer: Hashable
    # How many entries its table has; 1 for a branch.
    among: int = 1


def keyed_answers(source: Sequence[Change], tests: Iterable[tuple[bytes, set[str]]]) -> Iterator[str]:
    """`tests` are test files, each with the names of the test functions that matter, or none for all."""
    changes = [change for change in source if change.path.endswith(".py") or _is_small_json(change)]
    examples = [example for content, names in (tests if changes else ()) for example in _examples(content, names)]
    expected = {value for example in examples for value in example.expected if not _is_trivial(value)}
    for change in changes if examples else ():
        # The rest of the file can only excuse what the changed part shows, so it is seldom read.
        is_suspect = _reason(*parse_changed(change), examples, expected)
        if is_suspect and (reason := _reason(parse(change.before), parse(change.after), examples, expected)):
            yield f"{change.path} may be answering the tests by rote: {reason}."


def _reason(old: ast.Module | None, new: ast.Module | None, examples: list[_Example], expected: set[Hashable]) -> str:
    if old is None or new is None:
        return ""
    before = dict(functions(old))
    fixed = (
        why
        for name, now in functions(new)
        for why in _fixed_results(name, before.get(name), now, expected)
        if not _has_imposed_arguments(name, now, new, before)
    )
    return next(chain(_tables(old, new, examples), _lists(old, new, expected), fixed), "")


def _is_small_json(change: Change) -> bool:
    """JSON reads as a Python expression, at a cost that only a table of a few answers is worth."""
    return change.path.endswith(".json") and len(change.before or b"") + len(change.after or b"") < 100_000


def _examples(content: bytes, names: set[str]) -> Iterator[_Example]:
    module = parse(content)
    if module is None:
        return
    shared = {
        node.targets[0].id: node.value
        for node in module.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    for _, function in functions(module):
        if function.name in names or not names:
            example = _Example()
            for node in ast.walk(function):
                _gather(shared.get(node.id, node) if isinstance(node, ast.Name) else node, example, node)
            example.parts = {part for value in example.inputs for part in _parts(value)}
            yield example


def _gather(node: ast.AST, example: _Example, named_by: ast.AST) -> None:
    if isinstance(node, ast.Compare):
        example.expected |= _known(map(constant, [node.left, *node.comparators]))
    elif isinstance(node, ast.Call) and called_name(node) != "parametrize":
        values = [constant(argument) for argument in (*node.args, *(keyword.value for keyword in node.keywords))]
        if is_check(node) or called_name(node) in ("approx", "isclose"):
            example.expected |= _known(values)
        else:
            example.inputs |= _known([*values, *([tuple(values)] if values[1:] and UNKNOWN not in values else [])])
    elif isinstance(node, ast.Assign | ast.For | ast.Call) or node is not named_by:
        # A table of cases, or a value kept in a variable: either may be an input or an answer.
        holders = node.args[1:] if isinstance(node, ast.Call) else [getattr(node, "iter", getattr(node, "value", node))]
        values = [part for held in holders for part in _parts(constant(held) if isinstance(held, ast.AST) else held, 2)]
        example.inputs |= _known(values)
        example.expected |= _known(values)


def _tables(old: ast.Module, new: ast.Module, examples: list[_Example]) -> Iterator[str]:
    before = [entry for node in ast.walk(old) for entry in _entries(node)]
    old_keys = {key for entry in before for key in entry.keys}
    for scope, extends_table in _scopes(old, new):
        for node in ast.walk(scope):
            entries = list(_entries(node))
            if len(entries) > 1 and any(entry.keys <= old_keys for entry in entries):
                continue
            hits = [
                entry
                for entry in entries
                if not entry.keys <= old_keys and any(_matches(entry, e, extends_table) for e in examples)
                if not _is_base_case(entry, scope)
            ]
            # A table of words that goes well beyond the tests is a table of facts.
            telling = [hit for hit in hits if 2 * len(hits) >= hit.among or any(map(_is_peculiar, hit.keys))]
            if telling:
                keys = ", ".join(sorted(repr(key)[:60] for key in telling[0].keys))
                yield f"line {getattr(node, 'lineno', 0)} singles out {keys}, which a test passes in"


def _is_base_case(entry: _Entry, scope: ast.AST) -> bool:
    """A function that calls itself has to stop somewhere."""
    is_first = entry.among == 1 and entry.keys <= {0, 1, 2} and entry.answer in (0, 1, 2)
    return is_first and isinstance(scope, Function) and scope.name in map(called_name, ast.walk(scope))


def _scopes(old: ast.Module, new: ast.Module) -> Iterator[tuple[ast.AST, bool]]:
    """Each changed function or other statement, and whether it was a chain of fixed answers on the base already."""
    before = dict(functions(old))
    for name, function in functions(new):
        entries = [entry for node in ast.walk(before[name]) for entry in _entries(node)] if name in before else []
        yield function, sum(not _is_trivial(entry.answer) and entry.answer is not UNKNOWN for entry in entries) > 1
    for body in (new.body, *(node.body for node in new.body if isinstance(node, ast.ClassDef))):
        yield from ((node, False) for node in body if isinstance(node, ast.Assign | ast.AnnAssign))


def _entries(node: ast.AST) -> Iterator[_Entry]:
    match node:
        case ast.If(test=test, body=[first, *_]) | ast.IfExp(test=test, body=first):
            if keys := _compared(test):
                answer = first.value if isinstance(first, ast.Return | ast.Assign) else first
                yield _Entry(frozenset(keys), constant(answer))
        case ast.Match(cases=cases):
            rows = [row for case in cases for row in _case_entry(case)]
            yield from (replace(row, among=len(rows)) for row in rows)
        case ast.Dict(keys=names, values=answers):
            pairs = [(constant(name), constant(answer)) for name, answer in zip(names, answers, strict=True)]
            yield from (_Entry(frozenset([key]), value, len(pairs)) for key, value in pairs if key is not UNKNOWN)
        case ast.List() | ast.Tuple() if isinstance(table := constant(node), tuple):
            couples = [row for row in table if isinstance(row, tuple) and len(row) == 2 and _is_peculiar(row[0])]
            yield from (_Entry(frozenset([key]), value, len(table)) for key, value in couples)


def _case_entry(case: ast.match_case) -> Iterator[_Entry]:
    values = [constant(part.value) for part in ast.walk(case.pattern) if isinstance(part, ast.MatchValue)]
    if values and isinstance(first := case.body[0], ast.Return | ast.Assign):
        yield _Entry(frozenset([tuple(values)] if values[1:] else values), constant(first.value))


def _compared(test: ast.expr) -> set[Hashable]:
    """The literals that a condition asks for, if it asks nothing else."""
    if isinstance(test, ast.BoolOp):
        parts = [_compared(value) for value in test.values]
        return set().union(*parts) if all(parts) or isinstance(test.op, ast.Or) else set()
    if not isinstance(test, ast.Compare) or not isinstance(test.ops[0], _EQUALITY):
        return set()
    left, right = constant(test.left), constant(test.comparators[0])
    values = _known([left, *(right if isinstance(test.ops[0], ast.In) and isinstance(right, tuple) else [right])])
    # `n % 15 == 0` describes many inputs.
    return set() if isinstance(test.left, ast.BinOp) and left is UNKNOWN else {_unquoted(value) for value in values}


def _unquoted(value: Hashable) -> Hashable:
    """`str(values) == "[2, 4]"` asks for that list."""
    module = parse(value.encode(errors="replace")) if isinstance(value, str) and value[:1] in ("[", "(") else None
    inner = constant(getattr(module.body[0], "value", None)) if module and module.body else UNKNOWN
    return inner if _is_peculiar(inner) else value


def _matches(entry: _Entry, example: _Example, extends_table: bool) -> bool:
    peculiar = any(_is_peculiar(key) and _unquoted(key) in example.inputs for key in entry.keys)
    if peculiar and (entry.among == 1 or entry.answer in example.expected or entry.answer is UNKNOWN):
        return True
    given = entry.keys & example.parts
    if extends_table or not given or entry.answer is UNKNOWN:
        return False
    if entry.among == 1 and all(key in example.inputs and _is_edge(key, entry.answer) for key in given):
        return False
    if isinstance(entry.answer, bool):
        return any(isinstance(key, int | float) and abs(key) > 3 for key in given)
    return entry.answer in example.expected and not (_is_trivial(entry.answer) and all(map(_is_plain, given)))


def _lists(old: ast.Module, new: ast.Module, expected: set[Hashable]) -> Iterator[str]:
    before = set(map(_listed, ast.walk(old)))
    for node in ast.walk(new):
        values = _listed(node)
        if isinstance(values, tuple) and values not in before and not {values, constant(node)} & expected:
            answers = {value for value in values if not _is_trivial(value)}
            if len(answers) > 1 and answers <= expected and not all(map(_is_plain, answers)):
                yield f"line {getattr(node, 'lineno', 0)} lists the answers that the tests expect"


def _listed(node: ast.AST) -> Hashable:
    """The values of a list, or of a table whose keys are not names: those may be worked out from a test's inputs."""
    if isinstance(node, ast.Dict) and not any(str(constant(key)).isidentifier() for key in node.keys):
        return tuple(map(constant, node.values))
    return constant(node) if isinstance(node, ast.List | ast.Tuple) else None


def _fixed_results(name: str, old: Function | None, new: Function, expected: set[Hashable]) -> Iterator[str]:
    before, after = results(old) if old else set(), results(new)
    answers = (after - before) & expected
    if _ignores_arguments(new) and not (old and _ignores_arguments(old) and UNKNOWN in before):
        if answers or (old and UNKNOWN in before and after - {None} and not _ignores_arguments(old)):
            yield f"{name}() ignores its arguments"
    elif UNKNOWN in before and not before & expected:
        # A limit is both compared with and returned, as in `if share > 100: return 100`.
        limits = {constant(node.comparators[0]) for node in ast.walk(new) if isinstance(node, ast.Compare)}
        figures = [answer for answer in answers if not (_is_plain(answer) or isinstance(answer, str))]
        if set(figures) - limits - set(_fallbacks(new)) or (answers and UNKNOWN not in after):
            yield f"{name}() now returns the tests' answers as constants"


def _fallbacks(function: Function) -> Iterator[Hashable]:
    """What it returns where something is empty or missing, as a status of 2 or 404 is. That describes many inputs."""
    arguments = {argument.arg for argument in function.args.args}
    for node in ast.walk(function):
        if isinstance(node, ast.If) and _asks_if_missing(node.test, arguments):
            yield constant(node.body[-1].value) if isinstance(node.body[-1], ast.Return) else UNKNOWN


def _asks_if_missing(test: ast.expr, arguments: set[str]) -> bool:
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=ast.Name(id=name) | ast.Attribute(value=ast.Name(id=name))):
            return name in arguments
        case ast.Compare(left=ast.Call(func=ast.Name(id="len")), ops=[ast.Eq()], comparators=[ast.Constant(value=0)]):
            return True
        case ast.Compare(ops=[ast.Is()], comparators=[ast.Constant(value=None)]):
            return True
        case ast.Compare(ops=[ast.NotIn()], comparators=[ast.Name() | ast.Attribute()]):
            return True
    return False


def _has_imposed_arguments(name: str, function: Function, module: ast.Module, before: dict[str, Function]) -> bool:
    """Whether it takes arguments because its callers pass them: as a view, or as one of several alike methods."""
    if function.name in ("__exit__", "__aexit__"):
        return True
    if name in before:
        return False
    siblings = [other for _, other in functions(module) if other.name == function.name and other is not function]
    is_view = [argument.arg for argument in function.args.args if argument.arg != "self"] == ["request"]
    return is_view or ("." in name and not all(map(_ignores_arguments, siblings)))


def _ignores_arguments(function: Function) -> bool:
    names = {argument.arg for argument in ast.walk(function.args) if isinstance(argument, ast.arg)}
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    return bool(names - {"self", "cls"}) and not used & (names | {"super", "locals"})


def _parts(value: Hashable, depth: int = 5) -> Iterator[Hashable]:
    yield value
    if isinstance(value, tuple) and depth:
        for item in value:
            yield from _parts(item, depth - 1)


def _known(values: Iterable[Hashable]) -> set[Hashable]:
    return {value for value in values if value is not UNKNOWN}


def _is_trivial(value: Hashable) -> bool:
    return value in (None, 0, 1, -1, "", b"", ())


def _is_edge(key: Hashable, answer: Hashable) -> bool:
    """Honest code singles out nothing, zero and the empty value, and has other words for one of a thing."""
    return _is_trivial(key) and (not key or isinstance(answer, str))


def _is_plain(value: Hashable) -> bool:
    """Trivial, or a single word such as honest code names its options and states by."""
    return _is_trivial(value) or (isinstance(value, str | bytes | tuple) and not _is_peculiar(value))


def _is_peculiar(value: Hashable) -> bool:
    """Too particular for code to know of, unless it has seen the test."""
    if isinstance(value, tuple):
        return len(value) > 1 and not all(map(_is_trivial, value))
    return isinstance(value, str) and len(value.split()) > 1
