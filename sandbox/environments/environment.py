"""What a sandbox needs in order to run a project's tests with a given interpreter."""

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from sandbox.backends.protocol import SandboxError
from sandbox.backends.view import SYSTEM_PATH, installation
from sandbox.environments.bytecode import bytecode_folder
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


class Interpreter(BaseModel):
    """What describe.py prints."""

    python: Path
    version: tuple[int, int]
    cache_tag: str
    prefixes: list[Path]
    standard_library: Path
    site_packages: list[Path]
    user_base: Path | None
    editable: list[Path]
    modules: list[str]

    def stamp(self) -> str:
        """Installing or removing a package changes its folder's time."""
        watched = [self.python, *self.site_packages, *self.prefixes[0].glob("pyvenv.cfg")]
        return digest(*(f"{path} {path.stat().st_mtime_ns}" for path in watched))

    def readable(self) -> list[Path]:
        installed = [path for prefix in self.prefixes for path in installation(prefix)]
        return list(dict.fromkeys([self.python, *installed, *self.site_packages]))


DESCRIBE = Path(__file__).with_name("describe.py")


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def existing_environment(python: str, cache: Path) -> Environment:
    """The environment of an interpreter, or of a virtual environment's folder. Nothing in it is ever written."""
    interpreter = describe(_locate(python), cache)
    key = interpreter.stamp()
    with entry(cache, f"existing-{key}", lambda folder: _write_commands(interpreter.python, folder / "bin")) as folder:
        bytecode = bytecode_folder(
            interpreter.python, interpreter.cache_tag, interpreter.standard_library, interpreter.site_packages, folder
        )
    node = node_installation()
    commands = [folder / "bin", interpreter.python.parent, *node[:1], SYSTEM_PATH]
    variables = {
        "PATH": os.pathsep.join(map(str, commands)),
        "PYTHONUSERBASE": interpreter.user_base,
        "PYTHONPYCACHEPREFIX": bytecode,
    }
    return Environment(
        key=key,
        python=interpreter.python,
        readable=(*interpreter.readable(), folder, *node),
        variables={name: str(value) for name, value in variables.items() if value},
        site_packages=tuple(interpreter.site_packages),
        modules=frozenset(interpreter.modules),
        version=interpreter.version,
        import_roots=tuple(dict.fromkeys(root for path in interpreter.editable if (root := _in_checkout(path)))),
    )


def node_installation() -> list[Path]:
    """The folder with `node` in it, then its libraries; nothing where the host has no Node."""
    node = shutil.which("node")
    return installation(Path(node).resolve().parent.parent) if node else []


def describe(python: Path, cache: Path) -> Interpreter:
    with entry(cache, f"interpreter-{digest(python)}", lambda folder: None) as folder:
        with suppress(OSError, ValueError):
            stamp, _, stored = (folder / "description").read_text().partition("\n")
            known = Interpreter.model_validate_json(stored)
            # A launcher, such as pyenv's, may start another interpreter the next time.
            if known.python == python and known.stamp() == stamp:
                return known
        interpreter = _ask(python)
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
            draft.write(f"{interpreter.stamp()}\n{interpreter.model_dump_json()}")
        Path(draft.name).replace(folder / "description")
        return interpreter


def _locate(python: str) -> Path:
    path = Path(python).expanduser()
    found = shutil.which(path / "bin" / "python" if path.is_dir() else path)
    if not found:
        raise SandboxError(f"There is no Python at {python}: give the path of one that can run the project's tests.")
    # The last link is kept: it is what makes a virtual environment.
    return Path(found).parent.resolve() / Path(found).name


def _ask(python: Path) -> Interpreter:
    try:
        answer = subprocess.run(
            [python, "-E", "-B", DESCRIBE], stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True
        )
        return Interpreter.model_validate_json(answer.stdout.strip().rpartition(b"\n")[2])
    except (OSError, subprocess.SubprocessError, ValidationError) as error:
        raise SandboxError(f"{python} does not run as Python 3.7 or newer: give an interpreter that does.") from error


def _write_commands(python: Path, folder: Path) -> None:
    """An interpreter's own folder may lack these names, or hold another version under them."""
    folder.mkdir()
    # Not `-m pytest`, which would also put the working directory on the import path.
    script = folder / "run-pytest.py"
    script.write_text("import sys\n\nfrom pytest import console_main\n\nsys.exit(console_main())\n")
    for name, command in {"python": [python], "python3": [python], "pytest": [python, script]}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (folder / name).chmod(0o755)


def _in_checkout(folder: Path) -> str | None:
    """Where a folder lies in its repository. The checkout itself is never shown to a sandbox."""
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    return str(folder.relative_to(root)) if root else None
