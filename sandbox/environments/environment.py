"""What a sandbox needs in order to run a project's tests with a given interpreter."""

import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sandbox.backends.view import SYSTEM_PATH, installation
from sandbox.environments.bytecode import compile_pytest, compile_the_rest, lacks_bytecode
from sandbox.environments.interpreter import Interpreter, describe, locate
from sandbox.environments.store import entry


@dataclass(frozen=True)
class Environment:
    # Changes when the installed packages do.
    key: str
    python: Path
    readable: tuple[Path, ...]
    variables: Mapping[str, str]
    site_packages: tuple[Path, ...]
    # Importable top-level names, the standard library's included.
    modules: frozenset[str]
    version: tuple[int, int]
    # Paths in the repository, and the read-only thing that each workspace links there.
    links: Mapping[str, Path] = field(default_factory=dict)
    # Folders of the repository that the project is imported from. They belong on PYTHONPATH, under the workspace.
    import_roots: tuple[str, ...] = ()


def existing_environment(python: str, cache: Path) -> Environment:
    """The environment of an interpreter, or of a virtual environment's folder. Nothing in it is ever written."""
    interpreter = describe(locate(python), cache)
    key = interpreter.stamp()
    with entry(cache, f"existing-{key}", partial(_prepare, interpreter)) as folder:
        variables = {"PATH": search_path(folder / "bin", interpreter.python.parent)}
        if interpreter.user_base:
            variables["PYTHONUSERBASE"] = str(interpreter.user_base)
        if (folder / "bytecode").exists():
            variables["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
            compile_the_rest(interpreter, folder / "bytecode")
    return Environment(
        key=key,
        python=interpreter.python,
        readable=(*interpreter.readable(), folder, *node_installation()),
        variables=variables,
        site_packages=tuple(interpreter.site_packages),
        modules=frozenset(interpreter.modules),
        version=interpreter.version,
        import_roots=tuple(dict.fromkeys(root for path in interpreter.editable if (root := _in_checkout(path)))),
    )


def search_path(*first: Path) -> str:
    return os.pathsep.join(map(str, [*first, *node_installation()[:1], SYSTEM_PATH]))


def node_installation() -> list[Path]:
    """The folder with `node` in it, then its libraries; nothing where the host has no Node."""
    node = shutil.which("node")
    return installation(Path(node).resolve().parent.parent) if node else []


def _prepare(interpreter: Interpreter, folder: Path) -> None:
    write_commands(interpreter.python, folder / "bin")
    if lacks_bytecode(interpreter):
        compile_pytest(interpreter, folder / "bytecode")


def write_commands(python: Path, folder: Path) -> None:
    """An interpreter's own folder may lack these names, or hold another version under them."""
    folder.mkdir()
    # Not `-m pytest`, which would also put the working directory on the import path.
    script = folder / "run-pytest.py"
    script.write_text("import sys\n\nimport pytest\n\nsys.exit(pytest.main())\n")
    for name, command in {"python": [python], "python3": [python], "pytest": [python, script]}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (folder / name).chmod(0o755)


def _in_checkout(folder: Path) -> str | None:
    """Where a folder lies in its repository. The checkout itself is never shown to a sandbox."""
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    return str(folder.relative_to(root)) if root else None
