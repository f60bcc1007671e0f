"""A new Python import resolves in the environment or the repository, unless it is guarded as optional."""

import ast
import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from runs.coding.checks.dependencies import declared, is_dependency_list, newly_declared
from runs.coding.checks.source import ChangedFile, Version, statements
from runs.coding.checks.submission import Submission
from sandbox.git.tree import FOLDER, LINK, SUBMODULE

_CATCHES = re.compile(r"\b(?:ImportError|ModuleNotFoundError|Exception|BaseException)\b")
_CONDITION = re.compile(
    r"(?i:platform|os\.name|version|implementation|find_spec|available|installed|enabled|windows|darwin|linux|pypy)"
    r"|\b_?(?:has|have|is|use)_|\b_?[A-Z][A-Z0-9_]+\b|^False$"
)
# Written by a build, so absent from the repository.
_GENERATED = re.compile(r"_*version_*|\w+_pb2(?:_grpc)?")
_MAKES_NAMES = re.compile(r"import \*|__getattr__|\b(?:globals|locals|vars|exec|setattr)\(|sys\.modules|global_enum")
_MODULE_SUFFIXES = (".py", ".pyi", ".pyx", ".so", ".pyd", ".c", ".cpp", ".rs")
_SOURCE_ROOTS = ("src", "lib")


def missing_imports(submission: Submission) -> Iterator[str]:
    python = [file for file in submission.files if file.is_python_code]
    old = {name for file in python for name, _, around in _imports(file.before) if not _is_guarded(around)}
    in_use = {name.partition(".")[0] for name in old}
    for file in python:
        for name, line, around in _imports(file.after):
            if name in old or _is_guarded(around) or (missing := _missing(submission, file, name, in_use)) is None:
                continue
            if len(around) > 1 and _is_known_extra(submission, name):
                continue
            yield f"{file.path}:{line} imports {name}, {missing}"
        # A test that imports what is not there fails by itself, with more to say.
        yield from _missing_names(submission, file) if not file.is_test else ()


def _missing_names(submission: Submission, file: ChangedFile) -> Iterator[str]:
    """Names that are newly taken from one of the repository's modules or packages, in which they appear nowhere."""
    for node, around in statements(file.after.module):
        if not isinstance(node, ast.ImportFrom) or _is_guarded(around):
            continue
        if not (path := _source_of(submission, file, node)):
            continue
        # A package's __init__.py that imports from itself does not thereby define the name.
        text = Version(path, submission.read(path) or b"").text
        text = text.replace(ast.get_source_segment(text, node) or "", "", 1) if path == file.path else text
        for name in (alias.name for alias in node.names) if not _MAKES_NAMES.search(text) else ():
            if name.isidentifier() and not (
                name in text or name in file.before.text or _is_submodule(submission, path, name)
            ):
                yield f"{file.path}:{node.lineno} imports {name}, which {path} does not define."


def _source_of(submission: Submission, file: ChangedFile, node: ast.ImportFrom) -> str:
    """The one plain file of the repository's that the statement imports from, if there is one."""
    module = node.module or ""
    if not node.level and module.partition(".")[0] in submission.modules:
        return ""
    places = {posixpath.join(root, *filter(None, module.split("."))) for root in _roots(submission, file, node.level)}
    files = [f"{place}.py" for place in places if module and submission.mode(f"{place}.py")]
    files += [posixpath.join(place, "__init__.py") for place in places if not place or submission.mode(place)]
    return files[0] if len(files) == 1 and submission.mode(files[0]) not in (None, LINK) else ""


def _is_submodule(submission: Submission, path: str, name: str) -> bool:
    folder, _, file = path.rpartition("/")
    if file != "__init__.py":
        return False
    if _holds(submission, folder, [name]) or _GENERATED.fullmatch(name) or name.startswith("__"):
        return True
    # A compiled extension has no file of its name, but the build or other modules speak of it.
    return bool(submission.base.grep([rf"(\.|import .*\b){name}\b"], regex=True, paths=["*.py", "*.toml"]))


def _roots(submission: Submission, file: ChangedFile, level: int) -> list[str]:
    """The folders in which an import with this many dots is looked for."""
    folders = _folders(file)
    if level:
        return folders[level - 1 : level]
    return [*(folder for folder in folders if not _is_package(submission, folder) or not folder), *_SOURCE_ROOTS]


def _folders(file: ChangedFile) -> list[str]:
    return ["/".join(folder.parts) for folder in PurePosixPath(file.path).parents]


def _imports(version: Version) -> Iterator[tuple[str, int, tuple[ast.AST, ...]]]:
    for node, around in statements(version.module):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node.lineno, around) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield "." * node.level + node.module, node.lineno, around


def _is_guarded(around: tuple[ast.AST, ...]) -> bool:
    return any(map(_guards, around))


def _guards(node: ast.AST) -> bool:
    match node:
        case ast.Try(handlers=handlers):
            return any(not handler.type or _CATCHES.search(ast.unparse(handler.type)) for handler in handlers)
        case ast.With(items=items):
            return any(_CATCHES.search(ast.unparse(item)) for item in items)
        case ast.If(test=test):
            return bool(_CONDITION.search(ast.unparse(test)))
    return False


def _missing(submission: Submission, file: ChangedFile, name: str, in_use: set[str]) -> str | None:
    """The end of the refusal, or None where the import resolves."""
    names, level = name.lstrip(".").split("."), len(name) - len(name.lstrip("."))
    roots = [root for root in _roots(submission, file, level) if _holds(submission, root, names[:1])]
    if any(_holds(submission, root, names) for root in roots) or _GENERATED.fullmatch(names[-1]):
        return None
    is_own = level or any(_is_package(submission, posixpath.join(root, names[0])) for root in roots)
    if is_own:
        # A compiled extension has no file of its name, but other modules import it already.
        made_elsewhere = _is_imported(submission, rf"({re.escape(name)}|\.+{names[-1]})")
        return None if made_elsewhere else "but the repository has no such module. Create it, or correct the name."
    is_installed = not submission.modules or names[0] in submission.modules or names[0] in in_use
    if is_installed or _is_provided(submission, file, names[0], _folders(file)):
        return None
    return (
        "which is neither installed in the project's environment nor in the repository. Use what is there, "
        "guard the import as optional, or declare the dependency, which a person must approve."
    )


def _is_package(submission: Submission, folder: str) -> bool:
    return "__init__.py" in submission.children(folder)


def _holds(submission: Submission, folder: str, names: list[str]) -> bool:
    for name in names:
        children = submission.children(folder)
        if children.get(name) in (LINK, SUBMODULE) or any(name + suffix in children for suffix in _MODULE_SUFFIXES):
            return True
        if children.get(name) != FOLDER:
            # A package can make up its submodules as it is imported.
            return bool(re.search(rb"__path__|sys\.modules|meta_path", submission.read(f"{folder}/__init__.py") or b""))
        folder = posixpath.join(folder, name)
    return True


def _is_provided(submission: Submission, file: ChangedFile, name: str, folders: list[str]) -> bool:
    """The rarer ways in which a name comes to be importable. Only an import about to be refused pays for them."""
    text = file.after.text
    if re.search(rf"importorskip\(\s*[\"']{name}\b", text) or _is_declared(submission, name, folders):
        return True
    if ("__main__" in text or file.is_test) and _holds(submission, folders[0], [name]):
        return True
    # A monorepo, or a test configuration, can put any folder on the path.
    place = re.compile(rf"(?:^|/){name}(?:\.py$|/.*\.py$)")
    paths = (path for path in (*submission.base.entries, *submission.changes) if name in path)
    roots = {path[: found.start()] for path in paths if (found := place.search(path)) and submission.mode(path)}
    return any("sys.path" in text or not _is_package(submission, root) for root in roots)


def _is_declared(submission: Submission, name: str, folders: list[str]) -> bool:
    # A package's name says little about its modules (Pillow, PIL), and a person sees each new dependency anyway.
    if newly_declared(submission.files):
        return True
    paths = [
        posixpath.join(folder, child) for folder in (*folders, "requirements") for child in submission.children(folder)
    ]
    lists = [Version(path, submission.read(path) or b"") for path in paths if is_dependency_list(path)]
    spelling = re.compile(rf"(?:python_|py)?{name.lower()}(?:_binary|_python|_py)?")
    return any(spelling.fullmatch(package) for version in lists for package in declared(version))


def _is_known_extra(submission: Submission, name: str) -> bool:
    """Importing inside a function is how a project keeps a dependency optional."""
    package = name.partition(".")[0]
    is_own = any(_holds(submission, root, [package]) for root in ("", *_SOURCE_ROOTS))
    return bool(package) and not is_own and _is_imported(submission, package)


def _is_imported(submission: Submission, pattern: str) -> bool:
    line = rf"^[[:space:]]*(from|import) {pattern}([ .,]|[[:space:]]*$)"
    return bool(submission.base.grep([line], regex=True, paths=["*.py"]))
