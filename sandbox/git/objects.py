"""The object store of a bare repository that the platform owns."""

import hashlib
import os
import re
import threading
import uuid
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from git import Git

from sandbox.git.command import ISOLATED, run_git
from sandbox.git.tree import FOLDER, Entry

_TREE_ENTRY = re.compile(rb"0*(\d+) ([^\0]+)\0(.{20})", re.DOTALL)


class Objects:
    """Reads through one long-lived `git cat-file` and writes loose objects directly, so neither starts a process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._reader = Git(path)
        self._reader.update_environment(
            GIT_DIR=str(path), GIT_COMMON_DIR=str(path), GIT_OBJECT_DIRECTORY=str(path / "objects"), **ISOLATED
        )
        self._lock = threading.Lock()
        self.folder = lru_cache(maxsize=20_000)(self._folder)
        self.listing = lru_cache(maxsize=4)(self._listing)

    def close(self) -> None:
        """Ends the reader. Whoever still has the store starts another."""
        with self._lock:
            self._reader.clear_cache()

    def git(self, *arguments: str, stdin: bytes | None = None, allowed: tuple[int, ...] = (0,)) -> bytes:
        return run_git(self.path, *arguments, env={"GIT_DIR": str(self.path), **ISOLATED}, stdin=stdin, allowed=allowed)

    def has(self, id: str) -> bool:
        try:
            self.read(id)
        except ValueError:
            return False
        return True

    def read(self, id: str) -> bytes:
        with self._lock:
            try:
                return self._read(id)
            except (OSError, ValueError):
                # The reader may have been killed; a missing object fails again with a new one.
                self._reader.clear_cache()
                return self._read(id)

    def _read(self, id: str) -> bytes:
        found, _, size, content = self._reader.get_object_data(id)
        if os.fsdecode(found) != id or len(content) != size:
            raise ValueError(f"The reading of {id} was cut short.")
        return content

    def write(self, kind: str, content: bytes) -> str:
        """Always replaces the file, which mends one that a power cut left empty."""
        whole = b"%s %d\0%s" % (kind.encode(), len(content), content)
        id = hashlib.sha1(whole, usedforsecurity=False).hexdigest()
        folder = self.path / "objects" / id[:2]
        folder.mkdir(exist_ok=True)
        draft = folder / f"tmp_obj_{uuid.uuid4().hex}"
        draft.write_bytes(zlib.compress(whole, 1))
        draft.replace(folder / id[2:])
        return id

    def tree_of(self, commit: str) -> str:
        return self.read(commit)[len("tree ") :][:40].decode()

    def write_folder(self, children: Mapping[str, Entry]) -> str:
        def git_order(name: str) -> bytes:
            return os.fsencode(name + "/" if children[name].mode == FOLDER else name)

        rows = (
            b"%s %s\0%s" % (children[name].mode.encode(), os.fsencode(name), bytes.fromhex(children[name].id))
            for name in sorted(children, key=git_order)
        )
        return self.write("tree", b"".join(rows))

    def _folder(self, id: str) -> Mapping[str, Entry]:
        rows = _TREE_ENTRY.findall(self.read(id))
        return {os.fsdecode(name): Entry(mode.decode(), child.hex()) for mode, name, child in rows}

    def _listing(self, id: str) -> Mapping[str, Entry]:
        files: dict[str, Entry] = {}
        folders = [("", id)]
        for prefix, folder in folders:
            for name, entry in self.folder(folder).items():
                if entry.mode == FOLDER:
                    folders.append((f"{prefix}{name}/", entry.id))
                else:
                    files[prefix + name] = entry
        return files
