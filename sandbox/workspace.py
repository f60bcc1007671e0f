"""Folders in which tests run: pooled, held by one user at a time, and put right before each reuse.

A slot remembers the tree that it was given and when. Whatever has changed since then has a later ctime, which no
program can set back, so finding it needs no file to be read. A process killed halfway leaves only more such changes.
"""

import fcntl
import itertools
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from sandbox.backends.folders import remove_folder
from sandbox.git.tree import EXECUTABLE, FOLDER, LINK, SUBMODULE, Entry, Tree

# Inode and mode of each folder. A folder that was swapped for another holds old files in the wrong place.
Folders = dict[str, list[int]]


def checkout(tree: Tree, folder: Path) -> None:
    """Write the tree's files, its submodules' included, with no `.git`."""
    folder.mkdir(parents=True, exist_ok=True)
    _Writer(tree).update(str(folder), None, Entry(FOLDER, tree.id))


def apply_difference(folder: Path, old: Tree, new: Tree) -> None:
    """Turn a folder that holds `old`, and in which no untrusted code has run, into `new`."""
    _Writer(new).update(str(folder), Entry(FOLDER, old.id), Entry(FOLDER, new.id))


def add_links(folder: Path, links: Mapping[str, Path]) -> None:
    """Link things of the environment into a workspace, wherever the tree has nothing of its own."""
    for path, target in links.items():
        link = folder / path
        blocked = any(p.is_symlink() or p.is_file() for p in link.parents if p.is_relative_to(folder))
        if not blocked and ".." not in link.parts and link.is_relative_to(folder) and not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)


@contextmanager
def lease_workspace(root: Path, tree: Tree) -> Iterator[Path]:
    """A folder that holds exactly this tree, for the caller alone. `scratch_of` gives an empty one beside it."""
    root.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        slot = root.resolve() / str(number)
        with _locked(slot) as free:
            if free and _prepare(slot, tree):
                yield slot / "files"
                return


def scratch_of(workspace: Path) -> Path:
    return workspace.with_name("scratch")


def clean_workspaces(root: Path, older_than: float) -> None:
    """Remove the slots that nobody has leased for this many seconds."""
    for lock in root.glob("*.lock"):
        slot = lock.with_suffix("")
        with _locked(slot) as free:
            if free and slot.exists() and time.time() - slot.stat().st_mtime >= older_than:
                (slot / "state").unlink(missing_ok=True)
                remove(slot)


def remove(path: Path | str) -> None:
    """Remove whatever is there, without following a link."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass
    except IsADirectoryError:
        try:
            shutil.rmtree(path)
        except (OSError, RecursionError):
            remove_folder(path)  # slower, as it starts a process


@contextmanager
def _locked(slot: Path) -> Iterator[bool]:
    with slot.with_suffix(".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            free = False
        else:
            free = True
        yield free


def _prepare(slot: Path, tree: Tree) -> bool:
    """False if the slot holds another repository's files, which are worth more to that repository."""
    files, record = slot / "files", slot / "state"
    try:
        state, since = json.loads(record.read_bytes()), record.stat().st_ctime_ns
    except (FileNotFoundError, ValueError):
        state, since = {"tree": tree.id, "folders": {}}, 0
    if state["tree"] != tree.id and not tree.objects.has(state["tree"]):
        return False
    slot.mkdir(exist_ok=True)
    remove(scratch_of(files))
    scratch_of(files).mkdir()
    # If the clock was set back, ctimes say nothing.
    standing, disturbed = _inspect(state["folders"] if since <= time.time_ns() else {}, since)
    writer, held = _Writer(tree, standing), Entry(FOLDER, state["tree"])
    writer.restore(str(files), held, disturbed, since)
    writer.update(str(files), held, Entry(FOLDER, tree.id))
    draft = slot / "state.new"
    draft.write_text(json.dumps({"tree": tree.id, "folders": writer.folders}))
    draft.replace(record)
    return True


def _inspect(folders: Folders, since: int) -> tuple[Folders, set[str]]:
    """The folders that are still the same ones, and those in or below which anything has changed."""
    standing: Folders = {}
    disturbed: set[str] = set()
    for path, identity in folders.items():
        with suppress(OSError):
            status = os.lstat(path)
            if _identity(status) == identity:
                standing[path] = identity
                if status.st_ctime_ns < since and not _holds_changed_file(path, since):
                    continue
        above = path
        while above in folders and above not in disturbed:
            disturbed.add(above)
            above = os.path.dirname(above)
    return standing, disturbed


def _holds_changed_file(folder: str, since: int) -> bool:
    with os.scandir(folder) as listing:
        return any(
            not item.is_dir(follow_symlinks=False) and item.stat(follow_symlinks=False).st_ctime_ns >= since
            for item in listing
        )


class _Writer:
    def __init__(self, tree: Tree, folders: Folders | None = None) -> None:
        self.tree, self.folders = tree, folders or {}

    def update(self, path: str, old: Entry | None, new: Entry) -> None:
        before, after = self._children(old) if old else {}, self._children(new)
        for name in {name for name, _ in before.items() ^ after.items()}:
            was, now = before.get(name), after.get(name)
            if was and now and _is_folder(was) and _is_folder(now):
                self.update(f"{path}/{name}", was, now)
            else:
                self._replace(f"{path}/{name}", now)

    def restore(self, path: str, entry: Entry, disturbed: set[str], since: int) -> None:
        if path not in self.folders:
            self._replace(path, entry)
            return
        if path not in disturbed:
            return
        missing = dict(self._children(entry))
        with os.scandir(path) as listing:
            found = list(listing)
        for item in found:
            wanted = missing.pop(item.name, None)
            if wanted and _is_folder(wanted):
                self.restore(item.path, wanted, disturbed, since)
            elif not wanted or item.stat(follow_symlinks=False).st_ctime_ns >= since:
                self._replace(item.path, wanted)
        for name, wanted in missing.items():
            self._write(f"{path}/{name}", wanted)

    def _replace(self, path: str, entry: Entry | None) -> None:
        remove(path)
        if entry:
            self._write(path, entry)

    def _write(self, path: str, entry: Entry) -> None:
        if _is_folder(entry):
            os.mkdir(path, 0o755)
            self.folders[path] = _identity(os.lstat(path))
            for name, child in self._children(entry).items():
                self._write(f"{path}/{name}", child)
        elif entry.mode == LINK:
            os.symlink(self.tree.objects.read(entry.id), path)
        else:
            mode = 0o755 if entry.mode == EXECUTABLE else 0o644
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(self.tree.objects.read(entry.id))

    def _children(self, entry: Entry) -> Mapping[str, Entry]:
        folder = self.tree.submodule(entry) if entry.mode == SUBMODULE else Tree(self.tree.objects, entry.id)
        # A crafted repository can hold names that git itself would refuse to check out.
        return {
            name: child
            for name, child in (folder.children() if folder else {}).items()
            if name.lower() not in (".", "..", ".git") and "/" not in name
        }


def _is_folder(entry: Entry) -> bool:
    return entry.mode in (FOLDER, SUBMODULE)


def _identity(status: os.stat_result) -> list[int]:
    return [status.st_ino, status.st_mode]
