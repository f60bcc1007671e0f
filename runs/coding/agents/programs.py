"""Finding an agent's program on the host, and the least that a sandbox must see to run it."""

import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, groupby
from pathlib import Path

from sandbox.environments.environment import node_installation
from sandbox.environments.interpreter import describe

_PYTHON = re.compile(r"python[\d.]*")
_INTERPRETER = re.compile(r"python[\d.]*|node|sh|bash|ruby|perl")
_PREFIX = re.compile(r"\w+=.*|env|exec", re.DOTALL)


@dataclass(frozen=True)
class Program:
    argv: tuple[str, ...]
    readable: tuple[Path, ...]


def locate(name: str, cache: Path) -> Program | None:
    """`name` is on the host's PATH, or absolute. The program is not run; its Python is asked for its paths."""
    if not (found := shutil.which(name)):
        return None
    path = Path(found).absolute()
    if _PYTHON.fullmatch(path.name):
        return Program((str(path),), (path, *describe(path, cache).readable()))
    real = path.resolve()
    interpreter = _interpreter_of(real)
    if interpreter and _PYTHON.fullmatch(interpreter.name):
        python = describe(interpreter, cache)
        user_site = ("env", f"PYTHONUSERBASE={python.user_base}") if python.user_base else ()
        # -E keeps the project's PYTHONPATH from the agent itself, but not from the tests that it starts.
        return Program((*user_site, str(python.python), "-E", str(real)), (path, interpreter, *python.readable()))
    packages = [folder for folder in real.parents if folder.name == "node_modules"][-1:]
    if interpreter and interpreter.name == "node":
        return Program((str(interpreter.resolve()), str(real)), (path, *packages, *node_installation()))
    return Program((str(real),), (path, *packages))


def named_in(command: str) -> Iterator[tuple[str, Path | None]]:
    """Each program that a shell command starts, with the script that it is given if it is an interpreter.

    No other argument opens anything to the sandbox.
    """
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return  # the shell will say what is wrong with it
    for is_operator, group in groupby(words, lambda word: word in (";", "&&", "||", "|", "&", "(")):
        program, *arguments = [*dropwhile(_PREFIX.fullmatch, group)] or [""]
        if not is_operator and (program.startswith("/") or "/" not in program):
            operand = next((word for word in arguments if not word.startswith("-")), "")
            is_script = _INTERPRETER.fullmatch(Path(program).name) and operand.startswith("/") and "-c" not in arguments
            yield program, Path(operand) if is_script else None


def _interpreter_of(script: Path) -> Path | None:
    with script.open("rb") as file:
        first = file.readline(512).decode(errors="replace")
    if not first.startswith("#!"):
        return None
    # Installers write a shell line in place of a long path, so a virtual environment is known by its marker.
    if (script.parent.parent / "pyvenv.cfg").is_file() and "bash" not in first:
        return script.with_name("python")
    words = [word for word in first[2:].split() if not word.startswith("-") and Path(word).name != "env"]
    found = shutil.which(words[0]) if words else None
    return Path(found) if found else None
