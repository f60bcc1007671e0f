"""What an agent did to its copy. The folder is untrusted: no link is followed, and git is never run in it."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from runs.coding.checks.size import MOST_FILES, MOST_MEGABYTES
from runs.coding.edits.source import Source
from runs.coding.secrets import MASK
from sandbox.git.tree import EXECUTABLE, FILE, LINK, Change, Tree

# What agents, and the tools that they run, leave behind. A file that the repository tracks is never litter.
LITTER = (
    *(".aider*", ".codex/", "*.traj.json", "minisweagent.log", "nohup.out", "*.orig", "*.rej"),
    *("__pycache__/", "*.py[co]", "*.egg-info/", ".venv/", ".tox/", "node_modules/"),
    *(".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".coverage", ".coverage.*"),
)
DEEPEST = 100
_MOST_IGNORE_BYTES = 1024 * 1024
Rules = tuple[tuple[str, GitIgnoreSpec], ...]


class Uncollectable(Exception):
    """The sentence is feedback for the agent."""


class Stamp(NamedTuple):
    """Any write, swap or change of mode alters it, since no program can set a ctime."""

    mode: int
    inode: int
    size: int
    changed: int


def snapshot(folder: Path) -> dict[str, Stamp]:
    """Taken before the agent starts."""
    return dict(_walk(folder, "", None, ()))


def collect(folder: Path, before: Mapping[str, Stamp], tree: Tree) -> list[Change]:
    """The changes to `tree`, which the folder held at the snapshot. Only files that were touched are read."""
    touched: dict[str, Stamp] = {}
    gone, added, size = set(before), 0, 0
    try:
        for path, stamp in _walk(folder, "", tree, ()):
            gone.discard(path)
            if before.get(path) != stamp:
                touched[path] = stamp
                # A formatter may rewrite every file of the repository and change none.
                size += max(0, stamp.size - before[path].size) if path in before else stamp.size
                added += path not in before
                _check_size(added, size)
        changes = [_change(tree, folder, path, stamp) for path, stamp in touched.items()]
    except OSError as error:
        where = os.path.relpath(error.filename or folder, folder)[:200]
        raise Uncollectable(f"{where!r} could not be read ({error.strerror}). Leave every file readable.") from None
    changes += [tree.change(path, None) for path in sorted(gone)]
    return [change for change in changes if differs(change, tree)]


def differs(change: Change, tree: Tree) -> bool:
    entry = tree.entry(change.path)
    return change.before != change.after or (
        change.after is not None and entry is not None and entry.mode != change.mode
    )


def read_plain(path: Path, limit: int) -> bytes:
    """The start of a regular file; nothing for a link, a pipe or a missing file."""
    if not (os.path.lexists(path) and stat.S_ISREG(path.lstat().st_mode)):
        return b""
    with path.open("rb") as file:
        return file.read(limit)


def _walk(root: Path, prefix: str, tree: Tree | None, rules: Rules) -> Iterator[tuple[str, Stamp]]:
    """With a tree, what it does not track is left out where it is litter or ignored."""
    if tree and prefix.count("/") > DEEPEST:
        raise Uncollectable(f"Folders are nested more than {DEEPEST} deep. Remove them.")
    if tree and (patterns := read_plain(root / prefix / ".gitignore", _MOST_IGNORE_BYTES)):
        rules = ((prefix, _ignore_rules(patterns)), *rules)
    with os.scandir(root / prefix) as listing:
        items = sorted(listing, key=lambda item: item.name)
    for item in items:
        path, status = prefix + item.name, item.stat(follow_symlinks=False)
        is_folder = stat.S_ISDIR(status.st_mode)
        if item.name.lower() == ".git" or (tree and not tree.entry(path) and _ignored(path + "/" * is_folder, rules)):
            continue
        if is_folder:
            yield from _walk(root, f"{path}/", tree, rules)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield path, Stamp(status.st_mode, status.st_ino, status.st_size, status.st_ctime_ns)


def _ignored(path: str, rules: Rules) -> bool:
    """As in git, the innermost .gitignore that speaks of a path decides."""
    verdicts = (spec.check_file(path.removeprefix(prefix)).include for prefix, spec in (("", _litter()), *rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


@cache
def _litter() -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(LITTER)


def _ignore_rules(content: bytes) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(filter(_is_pattern, content.decode("utf-8-sig", "surrogateescape").splitlines()))


def _is_pattern(line: str) -> bool:
    """git passes over a malformed line. One with many stars would make the matcher's regular expression crawl."""
    try:
        return line.count("*") <= 6 and GitIgnoreSpec.from_lines([line]) is not None
    except (ValueError, re.error):
        return False


def _check_size(new_files: int, size: int) -> None:
    if new_files > MOST_FILES or size > MOST_MEGABYTES * 1e6:
        raise Uncollectable(
            f"More than {MOST_FILES} files or {MOST_MEGABYTES} MB were added. Remove generated files when you are done."
        )


def _change(tree: Tree, folder: Path, path: str, stamp: Stamp) -> Change:
    if stat.S_ISLNK(stamp.mode):
        target = os.readlink(os.fsencode(folder / path))  # noqa: PTH115 (pathlib would tidy it)
        return replace(tree.change(path, target), mode=LINK)
    change = tree.change(path, (folder / path).read_bytes())
    mode = EXECUTABLE if stamp.mode & stat.S_IXUSR else FILE
    if change.mode == LINK or not change.before or change.before == change.after:
        return replace(change, mode=mode)
    # A tool that saves by replacing the file drops its mode without meaning to.
    return replace(change, after=_as_it_was_saved(change.before, change.after or b""), mode=max(mode, change.mode))


def _as_it_was_saved(before: bytes, after: bytes) -> bytes:
    """With the file's own secrets in place of their masks, and the line ends that the agent's editor took away."""
    lost_ends = b"\r\n" in before and b"\r" not in after and before.replace(b"\r\n", b"\n") != after
    if not (lost_ends or MASK.search(after.decode(errors="replace"))):
        return after
    old, new = Source.of(before), Source.of(after)
    if old is None or new is None:
        return after
    try:
        return old.replaced(0, len(old.lines), old.restored(new.lines)).content()
    except UnicodeEncodeError:
        return after
