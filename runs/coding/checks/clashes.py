"""No two paths take the same place, even on a file system that ignores case and the encoding of accents."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from runs.coding.checks.submission import Submission
from sandbox.git.tree import FOLDER, LINK, SUBMODULE


def clashing_paths(submission: Submission) -> Iterator[str]:
    new_names: dict[str, set[str]] = defaultdict(set)
    for path, change in submission.changes.items():
        if change.after is None:
            if change.before is None:
                yield f"{path} is not a file. To delete a folder, delete each file in it."
            continue
        folders = [str(folder) for folder in PurePosixPath(path).parents][:-1]
        if submission.children(path):
            yield f"{path} is a folder, so it cannot also be a file. Name a file inside it."
        for folder in folders:
            if _stays_a_file(submission, folder):
                yield f"{folder} is a file, so it cannot also be the folder of {path}. Delete it or use another name."
        for step in (path, *folders):
            if not submission.base.entry(step):
                new_names[posixpath.dirname(step)].add(posixpath.basename(step))
    for folder, names in new_names.items():
        yield from _case_clashes(submission, folder, names)


def hidden_modules(submission: Submission) -> Iterator[str]:
    """Python takes calc/__init__.py in place of calc.py, which would stay behind as a dead twin."""
    for file in submission.written:
        stem = file.path.removesuffix(".py").removesuffix("/__init__")
        module, package = f"{stem}.py", f"{stem}/__init__.py"
        if file.is_new and file.is_python_code and submission.mode(module) and submission.mode(package):
            yield f"{package} would be imported in place of {module}. Keep one of them, and delete the other."


def _stays_a_file(submission: Submission, path: str) -> bool:
    if change := submission.changes.get(path):
        return change.after is not None and change.mode != LINK
    entry = submission.base.entry(path)
    return entry is not None and entry.mode not in (FOLDER, LINK, SUBMODULE)


def _case_clashes(submission: Submission, folder: str, new: set[str]) -> Iterator[str]:
    spellings = defaultdict(list)
    for name in sorted(submission.children(folder)):
        spellings[unicodedata.normalize("NFC", name).casefold()].append(name)
    for names in spellings.values():
        if len(names) > 1 and new.intersection(names):
            paths = " and ".join(posixpath.join(folder, name) for name in names)
            yield f"{paths} are one name on macOS or Windows. Use the existing spelling, or a different name."
