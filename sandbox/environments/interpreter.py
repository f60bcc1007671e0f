"""Finds and describes the host's Python interpreters. One that the platform built is never run outside a sandbox."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from sandbox.backends.protocol import SandboxError
from sandbox.backends.view import installation
from sandbox.environments.store import digest, entry

DESCRIBE = Path(__file__).with_name("describe.py")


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


def locate(python: str) -> Path:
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


def base_python(wanted: str) -> Path:
    """The platform's own interpreter if it has a version that the project wants, else another of the host's."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet
    from uv import find_uv_bin

    with suppress(InvalidSpecifier):
        if ".".join(map(str, sys.version_info[:3])) not in SpecifierSet(wanted):
            pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob("versions/*/bin")
            found = subprocess.run(
                [find_uv_bin(), "python", "find", "--no-project", "--system", "--offline", "--no-cache", "--", wanted],
                env={**os.environ, "PATH": os.pathsep.join([*map(str, pyenv), os.environ.get("PATH", "")])},
                cwd="/",
                capture_output=True,
                check=False,
            )
            if found.returncode:
                raise SandboxError(f"The project needs Python {wanted}: install one, or name one with --python.")
            return Path(os.fsdecode(found.stdout.strip())).resolve()
    return Path(sys.executable).resolve()
