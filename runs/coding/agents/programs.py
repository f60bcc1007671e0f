"""Finding an agent's program on the host, and the least that a sandbox must see to run it."""

import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, groupby, pairwise, takewhile
from pathlib import Path

from sandbox.environments.environment import node_installation
from sandbox.environments.interpreter import describe

_PYTHON = re.compile(r"python[\d.]*")
_INTERPRETER = re.compile(r"python[\d.]*|node|sh|bash|ruby|perl")
_PREFIX = re.compile(r"\w+=.*|env|exec|nice|nohup|timeout|[\d.]+[smh]?", re.DOTALL)
_INLINE = re.compile(r"-[A-Za-z]*c")
_OPERATORS = ";&|()\n"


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
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS + "<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(takewhile(lambda word: word != "<<", lexer))  # what follows that is text, and no command
    except ValueError:
        return  # the shell will say what is wrong with it
    for is_operator, group in groupby(words, lambda word: bool(word) and not word.strip(_OPERATORS)):
        program, *arguments = [*dropwhile(_PREFIX.fullmatch, group)] or [""]
        if is_operator or not program or program.startswith("#") or not (program.startswith("/") or "/" not in program):
            continue
        name = Path(program).name
        option, operand = _operand(arguments) if _INTERPRETER.fullmatch(name) else ("", "")
        is_inline = _INLINE.fullmatch(option)
        yield program, Path(operand) if operand.startswith("/") and not is_inline else None
        if is_inline and name in ("sh", "bash"):
            yield from named_in(operand)


def _operand(arguments: list[str]) -> tuple[str, str]:
    """An interpreter's script or inline program, and the option before it."""
    for option, word in pairwise(["", *arguments]):
        if not word.startswith("-") and option not in ("-W", "-X", "-o"):
            return option, word
    return "", ""


def _interpreter_of(script: Path) -> Path | None:
    with script.open("rb") as file:
        first, second = (file.readline(512).decode(errors="replace") for _ in range(2))
    if not first.startswith("#!"):
        return None
    # Installers write a shell line in place of a long path, so a virtual environment is known by its marker.
    if (script.parent.parent / "pyvenv.cfg").is_file() and ("python" in first or second.startswith("'''exec")):
        return script.with_name("python")
    words = [word for word in first[2:].split() if not word.startswith("-") and Path(word).name != "env"]
    found = shutil.which(words[0]) if words else None
    return Path(found) if found else None
