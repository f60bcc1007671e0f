"""Bringing a person's working files and index from one tree to another.

`git merge` rewrites files in place, so a kill leaves them empty or half written and it cannot tell that from a
person's edit. Here each file is replaced in one step, and one that already has its new content counts as done.
"""

import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from runs.delivery.errors import Blocked
from runs.delivery.git.location import GUARDS
from sandbox.git.command import run_git
from sandbox.git.tree import EXECUTABLE, LINK, SUBMODULE, Entry, Tree, check_path

SCRATCH = ".autoplatform-landing"
LOCK_SECONDS = 2.0
_UNFINISHED = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert", "rebase-apply": "am"}


@dataclass(frozen=True)
class Update:
    path: str
    before: Entry | None
    after: Entry | None
    # What is on disk now, and what should be: a file's bytes or a link's target.
    found: bytes | None
    wanted: bytes | None


@dataclass(frozen=True)
class Checkout:
    path: Path
    git_dir: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds git's own lock on the index, which keeps the person's commits and checkouts out meanwhile."""
        lock, deadline = self.git_dir / "index.lock", time.monotonic() + LOCK_SECONDS
        while True:
            with suppress(FileExistsError):
                lock.touch(exist_ok=False)
                break
            if time.monotonic() > deadline:
                raise Blocked(f"Another git command is at work in {self.path}. Let it end, or remove {lock}.")
            time.sleep(0.02)
        try:
            yield
        finally:
            shutil.rmtree(self.path / SCRATCH, ignore_errors=True)
            lock.unlink(missing_ok=True)

    def plan(self, old: Tree, new: Tree) -> list[Update]:
        """Raises Blocked if carrying it out would lose anything that is not committed."""
        for name, operation in _UNFINISHED.items():
            if (self.git_dir / name).exists():
                raise Blocked(f"A git {operation} is in progress in {self.path}. Finish or abort it.")
        changed = list(new.differences(old))
        leaving = {path for path, _, after in changed if after is None}
        staged, sparse = self._index([path for path, _, _ in changed])
        plan, in_the_way = [], set()
        for path, before, after in changed:
            check_path(path)
            found, was, wanted = self._read(path), old.read(path), new.read(path)
            if found and was and found != was and found == _crlf(was):
                was, wanted = found, wanted and _crlf(wanted)
            elif found and wanted and found == _crlf(wanted):
                wanted = found
            edited = found not in (was, wanted) and not (found is None and path in sparse)
            if edited or staged.get(path) not in (before, after):
                in_the_way.add(path)
            if after and after.mode != SUBMODULE:
                in_the_way |= set(self._obstacles(path, staged)) - leaving
            plan.append(Update(path, before, after, found, wanted))
        if in_the_way:
            raise self._blocked(sorted(in_the_way))
        return plan

    def carry_out(self, plan: Sequence[Update]) -> None:
        scratch = self.path / SCRATCH
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        (scratch / ".gitignore").write_text("*\n")
        drafts = {update.path: self._draft(update, scratch / str(number)) for number, update in enumerate(plan)}
        if saved_meanwhile := [update.path for update in plan if self._read(update.path) != update.found]:
            raise self._blocked(saved_meanwhile)
        for update in plan:
            if update.wanted is None and update.found is not None:
                self._remove(update.path)
        for path, draft in drafts.items():
            if draft:
                self._place(draft, self.path / path)
        self._stage(plan, scratch)

    def _blocked(self, paths: Sequence[str]) -> Blocked:
        names = ", ".join(paths[:10]) + (f" and {len(paths) - 10} more" if len(paths) > 10 else "")
        return Blocked(f"Uncommitted work in {self.path} is in the way: {names}. Commit, stash or move it.")

    def _index(self, paths: Sequence[str]) -> tuple[dict[str, Entry], set[str]]:
        """The entries at, under and above the paths, and which of them a sparse checkout leaves off the disk."""
        tops = {path.partition("/")[0] for path in paths}
        options = ["--literal-pathspecs", "ls-files", "-zst", "--", *(tops if len(tops) < 1000 else ())]
        staged, sparse = {}, set()
        for row in os.fsdecode(run_git(self.path, *GUARDS, *options)).split("\0")[:-1]:
            facts, _, path = row.partition("\t")
            tag, mode, id, stage = facts.split()
            staged[path] = Entry(mode, id if stage == "0" else "in conflict")
            if tag == "S":
                sparse.add(path)
        return staged, sparse

    def _read(self, path: str) -> bytes | None:
        file = self.path / path
        if any((self.path / folder).is_symlink() for folder in _folders(path)):
            return None
        if file.is_symlink():
            return os.fsencode(os.readlink(file))  # noqa: PTH115 (a Path would tidy the target)
        return file.read_bytes() if file.is_file() else None

    def _obstacles(self, path: str, staged: dict[str, Entry]) -> Iterator[str]:
        """Files where this one needs a folder, and files in a folder where this one goes."""
        for folder in _folders(path):
            place = self.path / folder
            if folder in staged or place.is_symlink() or (place.exists() and not place.is_dir()):
                yield folder
                return
        place = self.path / path
        if place.is_dir() and not place.is_symlink():
            inside = (file for file in place.rglob("*") if file.is_symlink() or not file.is_dir())
            yield from (str(file.relative_to(self.path)) for file in inside)

    def _draft(self, update: Update, draft: Path) -> Path | None:
        if update.after is None or update.wanted is None:
            return None
        if update.after.mode == LINK:
            draft.symlink_to(os.fsdecode(update.wanted))
            return draft
        with draft.open("wb") as file:
            file.write(update.wanted)
            file.flush()
            os.fsync(file.fileno())
        present = self.path / update.path
        model = (present if update.found is not None and not present.is_symlink() else draft).stat()
        mode = stat.S_IMODE(model.st_mode) & 0o777
        if update.before is None or update.before.mode != update.after.mode:
            mode = mode | (mode & 0o444) >> 2 if update.after.mode == EXECUTABLE else mode & 0o666
        draft.chmod(mode)
        with suppress(PermissionError):
            os.chown(draft, model.st_uid, model.st_gid)
        return draft

    def _remove(self, path: str) -> None:
        (self.path / path).unlink()
        with suppress(OSError):  # the first folder that still holds something ends it
            for folder in reversed(_folders(path)):
                (self.path / folder).rmdir()

    def _place(self, draft: Path, file: Path) -> None:
        if file.is_dir() and not file.is_symlink():
            for folder, _, _ in os.walk(file, topdown=False):
                Path(folder).rmdir()
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(file)

    def _stage(self, plan: Sequence[Update], scratch: Path) -> None:
        """git is shown no working files, as it would pass recent ones through their filters.

        It trusts no entry that is as young as the index, so the new index keeps the old one's time.
        """
        index, draft = self.git_dir / "index", self.git_dir / "autoplatform-index"
        for left in (draft, draft.with_suffix(".lock")):
            left.unlink(missing_ok=True)
        if index.exists():
            shutil.copy2(index, draft)
        rows = [
            f"{update.after.mode} {update.after.id}\t{update.path}\0"
            if update.after
            else f"0 {'0' * 40}\t{update.path}\0"
            for update in sorted(plan, key=lambda update: update.after is not None)
        ]
        (scratch / "empty").mkdir()
        env = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": str(draft)}
        command = [*GUARDS, "-c", "core.fsync=index", "update-index", "-z", "--index-info"]
        run_git(scratch / "empty", *command, env=env, stdin=os.fsencode("".join(rows)))
        if index.exists():
            shutil.copystat(index, draft)
        if draft.exists():
            draft.replace(index)


def _folders(path: str) -> list[str]:
    return [path[:end] for end, character in enumerate(path) if character == "/"]


def _crlf(content: bytes) -> bytes:
    """As core.autocrlf or an eol attribute writes it to disk."""
    return content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
