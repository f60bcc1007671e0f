"""What a repository's files say about how it is tested."""

import json
import re
import tomllib
from collections.abc import Collection
from typing import Any

from sandbox.git.tree import FOLDER, Tree

PYTEST = "python -m pytest -q"
_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py")
_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini")
_OTHER_RUNNERS = {"go.mod": "go test ./...", "Cargo.toml": "cargo test"}


def detect_test_command(tree: Tree) -> str:
    """The likeliest test command. With nothing to go by it is pytest, so that a first test can be added."""
    configured = any(path in tree for path in _PYTEST_FILES) or any(
        re.search(rb"^\[(tool[.:])?pytest", tree.read(path) or b"", re.MULTILINE) for path in _PYTHON_PROJECT
    )
    if configured:
        return PYTEST
    if b"django" in (tree.read("manage.py") or b"").lower():
        return "python manage.py test"
    if any(path in tree for path in _PYTHON_PROJECT):
        return PYTEST
    if _npm_script(tree, "test"):
        return without_npm(tree, "npm test")
    if command := next((command for path, command in _OTHER_RUNNERS.items() if path in tree), None):
        return command
    if any(name.endswith(".py") for folder in ("", "tests", "test") for name in tree.children(folder)):
        return PYTEST
    if re.search(rb"^test\s*:", tree.read("Makefile") or b"", re.MULTILINE):
        return "make test"
    return "node --test" if "package.json" in tree else PYTEST


def without_npm(tree: Tree, command: str) -> str:
    """Where npm would only start Node's own runner, that call itself: it can be asked for a result for each test."""
    if not re.fullmatch(r"npm (run )?test( --silent)?", command.strip()):
        return command
    script, has_hooks = _npm_script(tree, "test"), _npm_script(tree, "pretest") or _npm_script(tree, "posttest")
    return script if re.fullmatch(r"node --test( [^&|;]*)?", script) and not has_hooks else command


def import_roots(tree: Tree, installed: Collection[str]) -> list[str]:
    """Folders whose packages must be imported in preference to an installed copy."""
    nested = [f"{parent}/{name}" for parent in ("packages", "libs") for name in tree.children(parent)]
    likely = ["lib", "python", *nested, *(f"{folder}/src" for folder in nested)]
    holding_installed = [
        folder
        for folder in likely
        if any(name in installed and f"{folder}/{name}/__init__.py" in tree for name in tree.children(folder))
    ]
    declared = [folder for folder in ("src", *_declared_roots(tree)) if _is_plain_folder(tree, folder)]
    return list(dict.fromkeys([*declared, *holding_installed, ""]))


def _is_plain_folder(tree: Tree, path: str) -> bool:
    entry = tree.entry(path)
    return entry is not None and entry.mode == FOLDER


def _declared_roots(tree: Tree) -> list[str]:
    try:
        tool = tomllib.loads((tree.read("pyproject.toml") or b"").decode("utf-8-sig")).get("tool")
    except ValueError:
        return []
    where = _at(tool, "setuptools", "packages", "find", "where")
    named = [_at(tool, "setuptools", "package-dir", ""), _at(tool, "maturin", "python-source")]
    folders = [*named, *(where if isinstance(where, list) else [])]
    return [folder.removeprefix("./").rstrip("/") for folder in folders if isinstance(folder, str)]


def _npm_script(tree: Tree, name: str) -> str:
    try:
        script = _at(json.loads(tree.read("package.json") or b"{}"), "scripts", name)
    except ValueError:
        return ""
    return script if isinstance(script, str) and "no test specified" not in script else ""


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
