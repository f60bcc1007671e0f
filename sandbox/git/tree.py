"""A git tree as a read-only set of files, and patches between trees. Nothing here needs a checkout."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sandbox.git.objects import Objects

FILE, EXECUTABLE, LINK, SUBMODULE, FOLDER = "100644", "100755", "120000", "160000", "40000"
_HIT = re.compile(rb"[0-9a-f]{40}:([^\0]+)\0(\d+)\0([^\n]*)\n")
# Windows and macOS file systems take these spellings for .git too.
_RESERVED = re.compile(r"\.{0,2}|(.*\\)?(\.git|git~1)[. ]*([:\\].*)?|.*\0.*", re.IGNORECASE | re.DOTALL)
_UNSEEN = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def check_path(path: str) -> None:
    for name in path.split("/"):
        if _RESERVED.fullmatch(_UNSEEN.sub("", name)):
            raise ValueError(f"{name!r} cannot be part of a path in a repository.")


class Entry(NamedTuple):
    mode: str
    id: str


@dataclass(frozen=True)
class Change:
    """One file of a patch. `before` is None for a new file, `after` for a deleted one."""

    path: str
    before: bytes | None
    after: bytes | None
    mode: str = FILE


class Match(NamedTuple):
    path: str
    line: int
    text: str


class Tree:
    """Work on a tree grows with the paths touched; only `entries` and `grep` visit every file."""

    def __init__(self, objects: Objects, id: str) -> None:
        self.objects, self.id = objects, id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __contains__(self, path: str) -> bool:
        entry = self.entry(path)
        return entry is not None and entry.mode != FOLDER

    @cached_property
    def entries(self) -> Mapping[str, Entry]:
        """Every file, link and submodule by path."""
        return self.objects.listing(self.id)

    def entry(self, path: str) -> Entry | None:
        """What is at the path, a folder included. Links are not followed."""
        entry: Entry | None = Entry(FOLDER, self.id)
        for name in path.split("/"):
            if entry is None or entry.mode != FOLDER:
                return None
            entry = self.objects.folder(entry.id).get(name)
        return entry

    def children(self, folder: str = "") -> Mapping[str, Entry]:
        entry = self.entry(folder) if folder else Entry(FOLDER, self.id)
        return self.objects.folder(entry.id) if entry and entry.mode == FOLDER else {}

    def read(self, path: str) -> bytes | None:
        """A file's bytes or a link's target; None where there is neither."""
        return self._content(self.entry(path))

    def submodule(self, entry: Entry) -> Tree | None:
        """The files of a submodule, if its commit could be fetched."""
        return Tree(self.objects, self.objects.tree_of(entry.id)) if self.objects.has(entry.id) else None

    def grep(self, words: Iterable[str], *, regex: bool = False, paths: Iterable[str] = ()) -> list[Match]:
        """Lines of text files that hold any of the words, at most 20 a file. `paths` are git pathspecs."""
        patterns = [part for word in words if word and "\0" not in word for part in ("-e", word)]
        options = ["-InzE" if regex else "-InzF", "--max-count=20", *patterns, self.id, "--", *paths]
        found = self.objects.git("grep", *options, allowed=(0, 1)) if patterns else b""
        hits = _HIT.findall(found)
        return [Match(os.fsdecode(path), int(line), text.decode(errors="replace")) for path, line, text in hits]

    def change(self, path: str, after: bytes | None) -> Change:
        """The change that gives a path this content and keeps its mode."""
        entry = self.entry(path)
        mode = entry.mode if entry and entry.mode != FOLDER else FILE
        return Change(path, self._content(entry), after, mode)

    def with_undisturbed(self, old: Tree, new: Tree) -> Tree:
        """This tree with the change from `old` to `new`, less the files in which it differs from `old` itself."""
        disturbed = {path for path, _, _ in self.differences(old)}
        return self.with_entries({path: entry for path, _, entry in new.differences(old) if path not in disturbed})

    def with_files(self, files: Mapping[str, bytes | None]) -> Tree:
        return self.with_changes(self.change(path, content) for path, content in files.items())

    def with_changes(self, patch: Iterable[Change]) -> Tree:
        return self.with_entries(
            {c.path: None if c.after is None else Entry(c.mode, self.objects.write("blob", c.after)) for c in patch}
        )

    def with_entries(self, entries: Mapping[str, Entry | None]) -> Tree:
        """Raises ValueError for a path that git would refuse, or that would be both a file and a folder."""
        for path in entries:
            check_path(path)
        return Tree(self.objects, self.objects.write_folder(self._edited(self.id, entries)))

    def differences(self, old: Tree) -> Iterator[tuple[str, Entry | None, Entry | None]]:
        """Path, old entry and new entry of each file that differs."""
        return self._differences("", old.id, self.id)

    def changes_since(self, old: Tree) -> list[Change]:
        return [
            Change(path, self._content(before), self._content(after), (after or before or Entry(FILE, "")).mode)
            for path, before, after in self.differences(old)
        ]

    def diff_since(self, old: Tree) -> str:
        """A unified diff for people. A bare repository reads no attributes, so none can hide a file."""
        options = ["-p", "-M", "--no-ext-diff", "--no-textconv", old.id, self.id]
        return self.objects.git("-c", "core.quotePath=false", "diff-tree", *options).decode(errors="replace")

    def _content(self, entry: Entry | None) -> bytes | None:
        return None if entry is None or entry.mode in (FOLDER, SUBMODULE) else self.objects.read(entry.id)

    def _edited(self, folder: str | None, entries: Mapping[str, Entry | None]) -> dict[str, Entry]:
        children = dict(self.objects.folder(folder)) if folder else {}
        below: dict[str, dict[str, Entry | None]] = {}
        for path, entry in entries.items():
            name, slash, rest = path.partition("/")
            inner = below.setdefault(name, {})
            if slash:
                inner[rest] = entry
        for name, inner in below.items():
            old = children.pop(name, None)
            file = entries.get(name, None if _folder_id(old) else old)
            edited = self._edited(_folder_id(old), inner)
            if file and edited:
                raise ValueError(f"{name!r} cannot be both a file and a folder.")
            if file:
                children[name] = file
            elif edited:
                children[name] = Entry(FOLDER, self.objects.write_folder(edited))
        return children

    def _differences(
        self, prefix: str, old: str | None, new: str | None
    ) -> Iterator[tuple[str, Entry | None, Entry | None]]:
        before = self.objects.folder(old) if old else {}
        after = self.objects.folder(new) if new else {}
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            was, now = before.get(name), after.get(name)
            old_folder, new_folder = _folder_id(was), _folder_id(now)
            files = (None if old_folder else was, None if new_folder else now)
            if any(files):
                yield prefix + name, *files
            if old_folder or new_folder:
                yield from self._differences(f"{prefix}{name}/", old_folder, new_folder)


def _folder_id(entry: Entry | None) -> str | None:
    return entry.id if entry and entry.mode == FOLDER else None
