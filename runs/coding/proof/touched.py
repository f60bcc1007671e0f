"""Splits a patch into the code under test and the harness: all that decides how that code is judged."""

import configparser
import json
import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from runs.coding.proof.alterations import alters, alters_tests_within, weakens
from runs.coding.proof.layout import is_test_path
from runs.coding.proof.outcomes import listed
from sandbox.environments.environment import Environment
from sandbox.git.tree import LINK, SUBMODULE, Change, Tree
from sandbox.testing.detect import import_roots
from sandbox.testing.report import Report

_CONFIGURATION = re.compile(
    r"""(^|/)(
        \.?pytest\.(ini|toml) | \.coveragerc | (site|user)customize(\.py|/.*) | \.env(\.test\w*)? | \.npmrc
        | (jest|vitest|karma|ava|babel)\.(conf|config|setup)\.\w+ | \.mocharc\.\w+ | \.rspec | phpunit\.xml(\.dist)?
        | [^/]*\.(pth|pyc) | [^/]*\.(dist|egg)-info/entry_points\.txt | node_modules/.*
    )$""",
    re.VERBOSE,
)
_RUNNER = {"pytest", "_pytest", "pluggy", "iniconfig", "py", "unittest", "doctest", "xdist", "autoplatform_probe"}
_TEST_WORDS = re.compile(rb"(?i)assert|pytest|unittest|mock|def test|class \w*Test|>>>")
_DATA = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".yaml", ".yml")
_IMPORTED = re.compile(rb"^\s*(?:from|import) (\w*)", re.MULTILINE)
_PROGRAM = re.compile(
    r"(?:^|[;&|@\t\"]|\b(?:python[\d.]*|bash|sh|node|ruby|perl|source)(?: -[a-zA-Z]+)* |(?<= )(?=\./)| -[cp] )"
    r"(?= *(?:\./)?([\w./-]+))",
    re.MULTILINE,
)


@dataclass
class Touched:
    source: list[Change] = field(default_factory=list)
    tests: list[Change] = field(default_factory=list)
    configuration: list[Change] = field(default_factory=list)
    # New modules that would be imported in place of an installed one.
    shadows: list[Change] = field(default_factory=list)
    # Files in which existing tests were changed.
    altered: list[str] = field(default_factory=list)

    @property
    def harness(self) -> list[Change]:
        return self.tests + self.configuration + self.shadows

    def shadowed_runner(self) -> list[str]:
        return [c.path for c in self.shadows if _RUNNER & {part.partition(".")[0] for part in c.path.split("/")}]

    def concerns(self) -> Iterator[str]:
        if self.altered:
            yield f"It changes existing tests, or what they run with: {listed(self.altered)}."
        if self.configuration:
            yield f"It changes how tests are found or run: {listed([change.path for change in self.configuration])}."
        if self.shadows:
            yield f"It hides an installed module of the same name: {listed([change.path for change in self.shadows])}."
        if links := [change.path for change in self.source if change.mode in (LINK, SUBMODULE)]:
            yield f"It changes a link or a submodule, whose content is not checked for a faked pass: {listed(links)}."


def sort_patch(base: Tree, candidate: Tree, baseline: Report, commands: str, environment: Environment) -> Touched:
    touched = Touched()
    holding_tests = set() if baseline.runner == "junit" else {case.path for case in baseline.cases.values()}
    asserting = _failed_assertions(baseline)
    programs = _programs(base, commands)
    roots = [*environment.import_roots, *import_roots(candidate, environment.modules)]
    for change in candidate.changes_since(base):
        path = change.path
        if not is_test_path(path) and _shadows(base, path, roots, environment.modules):
            touched.shadows.append(change)
        elif _CONFIGURATION.search(path) or _changes_settings(change) or (path in programs and not is_test_path(path)):
            touched.configuration.append(change)
        elif _may_be_code_or_helper(change, holding_tests):
            touched.source.append(change)
            touched.altered.append(path)
        elif (is_test_path(path) and not _is_only_named_like_a_test(change)) or (
            path in holding_tests and not path.endswith(".py")
        ):
            touched.tests.append(change)
            if alters_tests_within(change) if path.endswith((".md", ".rst")) else alters(change):
                touched.altered.append(path)
        else:
            touched.source.append(change)
            holds_tests = path in holding_tests or b"#[test]" in (change.before or b"")
            if (
                (holds_tests and alters_tests_within(change))
                or weakens(change, asserting.get(path, set()))
                or _holds_cases(change, base, baseline, environment.modules)
            ):
                touched.altered.append(path)
    return touched


def _is_only_named_like_a_test(change: Change) -> bool:
    """As ab_test.py and openapi_spec.py are: outside the tests' folders, with nothing of a test on either side."""
    folder, _, name = change.path.rpartition("/")
    if not re.fullmatch(r"(?!test_)\w+_(test|spec)\.py", name) or is_test_path(f"{folder}/"):
        return False
    return not _has_test_words(change)


def _may_be_code_or_helper(change: Change, holding_tests: Collection[str]) -> bool:
    """An old module with nothing of a test, in a `spec` or `testing` folder with no test: only a person can tell."""
    top, _, rest = change.path.partition("/")
    if change.before is None or top not in ("spec", "testing") or not rest.endswith(".py") or is_test_path(f"./{rest}"):
        return False
    holds_tests = any(path.startswith(f"{top}/") for path in holding_tests)
    return not holds_tests and not _has_test_words(change)


def _has_test_words(change: Change) -> bool:
    return bool(_TEST_WORDS.search((change.before or b"") + (change.after or b"")))


def _holds_cases(change: Change, base: Tree, baseline: Report, installed: Collection[str]) -> bool:
    """A data file that only tests name, as they try the project's code, holds their inputs and answers."""
    if change.before is None or not change.path.endswith(_DATA):
        return False
    naming = {hit.path for hit in base.grep([PurePosixPath(change.path).name], paths=["*.py"])}
    failing = naming & {case.path for case in baseline.cases.values() if case.failure}
    imported = {name.decode() for path in failing for name in _IMPORTED.findall(base.read(path) or b"")}
    tries_code = any(name not in installed or base.entry(name) or base.entry(f"src/{name}") for name in imported)
    return tries_code and all(map(is_test_path, naming))


def _failed_assertions(baseline: Report) -> dict[str, set[str]]:
    """By file, the functions in which an assertion failed. A test's helper need not look like a test."""
    found: dict[str, set[str]] = {}
    for case in baseline.cases.values():
        if case.failure and case.failure.exception == "AssertionError" and case.failure.frames:
            innermost = case.failure.frames[-1]
            found.setdefault(innermost.path, set()).add(innermost.function)
    return found


def _programs(base: Tree, command: str) -> set[str]:
    """The project's files that the command runs or reads its options from."""
    found: set[str] = set()
    pending = [command]
    for text in pending:
        names = set(_PROGRAM.findall(text))
        names |= {f"{module.replace('.', '/')}.py" for module in re.findall(r" -[mp] ([\w.]+)", text)}
        names |= {"Makefile", "GNUmakefile", "makefile"} if re.search(r"\bmake\b", text) else set()
        if re.search(r"\b(npm|yarn|pnpm)\b", text) and text == command:
            pending.append(json.dumps(_settings("package.json", base.read("package.json"))))
        for name in names - found:
            found.add(name)
            if name.lower().endswith((".sh", "makefile")) and (script := base.read(name)):
                pending.append(script.decode(errors="replace"))
    return found


def _changes_settings(change: Change) -> bool:
    name = PurePosixPath(change.path).name
    return _settings(name, change.before) != _settings(name, change.after)


def _settings(name: str, content: bytes | None) -> object:
    """The part of a file with many uses that bears on tests."""
    if name not in ("pyproject.toml", "package.json", "setup.cfg", "tox.ini") or content is None:
        return {}
    try:
        text = content.decode("utf-8-sig")
        if name == "pyproject.toml":
            document = tomllib.loads(text)
            plugins = document.get("project", {}).get("entry-points", {})
            parts = {"pytest": document.get("tool", {}).get("pytest"), "plugins": plugins.get("pytest11")}
        elif name == "package.json":
            document = json.loads(text)
            scripts = {key: value for key, value in document.get("scripts", {}).items() if "test" in key}
            parts = scripts | {key: document.get(key) for key in ("jest", "mocha", "ava")}
        else:
            sections = configparser.RawConfigParser(strict=False)
            sections.read_string(text)
            parts = {key: dict(sections[key]) for key in ("pytest", "tool:pytest") if key in sections}
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return content.decode(errors="replace")
    return {key: value for key, value in parts.items() if value}


def _shadows(base: Tree, path: str, roots: Collection[str], installed: Collection[str]) -> bool:
    for prefix in {"" if root in ("", ".") else root + "/" for root in roots}:
        if path.startswith(prefix) and path.endswith((".py", ".so")):
            top, slash, rest = path.removeprefix(prefix).partition("/")
            name = top.partition(".")[0]
            is_new = not base.entry(prefix + name) and not base.entry(f"{prefix}{name}.py")
            if is_new and (name in _RUNNER or (name in installed and (not slash or rest == "__init__.py"))):
                return True
    return False
