"""No function only pretends to be written. One that is abstract or empty on purpose is no stub."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from runs.coding.checks.source import ChangedFile, Version, statements
from runs.coding.checks.submission import Submission
from runs.coding.parsing import Function
from runs.coding.proof.syntax import is_docstring

_TO_DO = re.compile(r"\b(?:TODO|FIXME)\b|(?i:\btodo:|not (?:yet implemented|implemented yet)|implement (?:me|later))")
_PRETENCE = re.compile(
    r"(?i)(?:#|\"\"\")\W*(?:(?:this is )?(?:just )?an? )?(?:placeholder|stub)(?: implementation| for now|\W*$)"
    r"|\bfor now\b|\bin a real (?:impl|app|sys)|to be implemented|#\s*not implemented",
    re.MULTILINE,
)
_ON_PURPOSE = re.compile(
    r"(?i)subclass|overrid|deliberate|intentional|on purpose|no-?op|(?:todo|fixme)\W+(?:remove|drop|deprecate)"
)
_SAYS_WHY = re.compile(r"(?i)\b(?:no|not|nothing|never|empty|only|kept|hook|ignor\w+|compatib\w+|so that|because)\b")
_LITERAL = ast.Constant | ast.List | ast.Dict | ast.Tuple | ast.Set | ast.Load
_DECLARATION = re.compile(r"abstract|overload|Protocol|Interface|TYPE_CHECKING|singledispatch|hookspec")
_EMPTY_BY_NAME = re.compile(
    r"(?i)no_?op|nop\b|null|nothing|ignore|dummy|default|hook|callback|setup|teardown|^(?:_|on_|pre_|post_|before_|after_)"
)
_OTHER_CODE = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".go", ".rs", ".java", ".kt", ".cs", ".php", ".c", ".cpp")
_BRACED_STUB = re.compile(
    r"[)>\w] ?\{\s*+(?://|/\*) ?(?:TODO|FIXME):? ?(?i:implement)[^\n]*+\s*+(?:return ?[\w\"'\[\]]{0,9};?\s*+)?\}"
    r"|^[ \t]*+todo!\(\);?$",
    re.MULTILINE,
)


def stubs(submission: Submission) -> Iterator[str]:
    old = {
        _identity(file, file.before, function)
        for file in submission.files
        if file.is_python_code
        for function, _ in _trivial_functions(file.before)
    }
    for file in submission.written:
        if file.is_python_code and file.suffix != ".pyi":
            yield from _python_stubs(file, old)
        elif file.suffix in _OTHER_CODE and not file.is_test:
            yield from _braced_stubs(file)


def _python_stubs(file: ChangedFile, old: set[tuple[str, type, bool]]) -> Iterator[str]:
    module = file.after.whole_module
    if file.is_new and module and all(map(is_docstring, module.body)) and _TO_DO.search(file.after.text):
        yield f"{file.path} is a stub: it holds a note and no code. Implement it or leave it out."
    for function, around in _trivial_functions(file.after):
        if _identity(file, file.after, function) in old or _is_declaration(function, around):
            continue
        if _is_marked(file, file.after, function) or (len(around) == 1 and _is_unexplained(file, function)):
            yield (
                f"{file.path}:{function.lineno}: {function.name}() is a stub. Implement it or leave it out; "
                "if it is empty on purpose, say why in its docstring."
            )


def _braced_stubs(file: ChangedFile) -> Iterator[str]:
    for stub in Counter(_BRACED_STUB.findall(file.after.text)) - Counter(_BRACED_STUB.findall(file.before.text)):
        line = file.after.text.count("\n", 0, file.after.text.rindex(stub)) + 1
        yield f"{file.path}:{line} is a stub. Implement it or leave it out."


def _trivial_functions(version: Version) -> Iterator[tuple[Function, tuple[ast.AST, ...]]]:
    for node, around in statements(version.module):
        if isinstance(node, Function) and all(map(_does_nothing, node.body)):
            yield node, around


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.Return(None | ast.Name()):
            return True
        case (
            ast.Return(ast.expr() as value)
            | ast.Assign([ast.Name()], value)
            | ast.Expr(ast.Call(ast.Name("print"), [value]))
        ):
            return _is_literal(value)
        case ast.Raise(ast.Name("NotImplementedError") | ast.Call(ast.Name("NotImplementedError"))):
            return True
    return False


def _is_literal(value: ast.expr) -> bool:
    return all(isinstance(node, _LITERAL) for node in ast.walk(value))


def _identity(file: ChangedFile, version: Version, function: Function) -> tuple[str, type, bool]:
    """Enough to know a function that was just as empty before the patch, wherever it has moved."""
    return function.name, type(function.body[-1]), _is_marked(file, version, function)


def _is_declaration(function: Function, around: tuple[ast.AST, ...]) -> bool:
    marks = list(function.decorator_list)
    for outer in around:
        marks += outer.bases if isinstance(outer, ast.ClassDef) else [outer.test] if isinstance(outer, ast.If) else []
    return any(_DECLARATION.search(ast.unparse(mark)) for mark in marks)


def _is_marked(file: ChangedFile, version: Version, function: Function) -> bool:
    """Its own words say that it is unfinished. In tests, a stub is a tool."""
    source = version.source_of(function)
    return bool(_TO_DO.search(source) or (not file.is_test and _PRETENCE.search(source))) and not (
        _ON_PURPOSE.search(source)
    )


def _is_unexplained(file: ChangedFile, function: Function) -> bool:
    """A top-level function that nothing can override, with no body and no reason for having none."""
    last = function.body[-1]
    if file.is_test or function.decorator_list or _EMPTY_BY_NAME.search(function.name):
        return False
    if isinstance(last, ast.Return | ast.Assign) or any(
        isinstance(getattr(s, "value", None), ast.Call) for s in function.body
    ):
        return False
    if isinstance(last, ast.Raise):
        reason = ast.unparse(last).removeprefix("raise NotImplementedError")
        return len(reason.split()) < 3 and not _ON_PURPOSE.search(file.after.source_of(function))
    is_passed_around = re.search(rf"\b{function.name}\b(?! ?\()", file.after.text)
    source = file.after.source_of(function)
    words = " ".join([ast.get_docstring(function) or "", *re.findall(r"#.*", source)])
    return not (_SAYS_WHY.search(words) or _ON_PURPOSE.search(words) or is_passed_around)
