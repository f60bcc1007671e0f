"""The tasks of an evaluation, and choosing among them."""

import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from approvals.errors import Invalid
from runs.specs.schema import Goal, Line, Schema
from sandbox.git.tree import check_path

MOST_BYTES = 5_000_000


def _quoted_names(files: Any) -> Any:
    if isinstance(files, dict) and any(isinstance(text, dict) for text in files.values()):
        raise ValueError('put the name of each file in quotes, as in "calc.py" = ...')
    return files


Files = Annotated[dict[str, str], BeforeValidator(_quoted_names)]


class Task(Schema):
    goal: Goal
    files: Files = Field(min_length=1)
    test_command: Line = "python -m pytest -q"
    # Tests that are never in the repository. They are run on the result, and decide.
    held_out: Files = {}
    # A known answer, for whoever maintains the task. An evaluation does not read it.
    solution: Files = {}

    @model_validator(mode="after")
    def _paths_fit_a_repository(self) -> Self:
        paths = {*self.files, *self.held_out}
        for path in paths:
            check_path(path)
            if clash := paths & {str(folder) for folder in Path(path).parents}:
                raise ValueError(f"{min(clash)} cannot be both a file and a folder")
        return self


def read_tasks(source: str) -> dict[str, Task]:
    """By name, in order. `source` is `bundled`, `humaneval`, a folder of task files or one such file."""
    if source == "humaneval":
        from runs.evaluation.humaneval import humaneval_tasks

        return humaneval_tasks()
    folder = files("runs.samples") / "programs" if source == "bundled" else Path(source).expanduser()
    if not folder.is_dir() and not folder.is_file():
        raise Invalid(f"There is no folder {source}. Give a folder of task files, `bundled` or `humaneval`.")
    entries: list[Traversable] = [folder] if folder.is_file() else list(folder.iterdir())
    named = {file.name[:-5]: file for file in entries if re.fullmatch(r"(?i)[^.].*\.toml", file.name)}
    if not named:
        raise Invalid(f"{source} holds no task. Each task is a .toml file with a goal and files.")
    return {name: _read(named[name]) for name in sorted(named)}


def _read(file: Traversable) -> Task:
    try:
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise Invalid(f"it is larger than {MOST_BYTES:,} bytes. Make the task smaller.")
        return Task.parse(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise Invalid(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError, Invalid) as error:
        raise Invalid(f"{file.name} cannot be used: {error}") from None


def chosen(names: Sequence[str], choice: str) -> list[str]:
    """`choice` is like `0-9,20,two_bugs`: positions from 0, ranges that include both ends, and names."""
    picked: list[str] = []
    for part in map(str.strip, choice.split(",")):
        span = re.fullmatch(r"([0-9]{1,9})(\s*-\s*([0-9]{1,9})?)?", part)
        first, last = (int(span[1]), int(span[3] or (len(names) - 1 if span[2] else span[1]))) if span else (1, 0)
        if part in names:
            picked.append(part)
        elif first <= last < len(names):
            picked += names[first : last + 1]
        else:
            raise Invalid(f"--tasks: {part!r} is neither a task's name nor a range within 0-{len(names) - 1}.")
    return list(dict.fromkeys(picked))
