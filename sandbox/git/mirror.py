"""The platform's own bare copy of a project's repository. It is a cache: any host can rebuild it."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from sandbox.git.command import ISOLATED, GitError, run_git
from sandbox.git.objects import Objects
from sandbox.git.tree import Tree

IDENTITY = "autoplatform <autoplatform@localhost>"
_AFTER_TREE = len("tree \n") + 40


class Conflict(Exception):
    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__("The changes conflict in " + ", ".join(paths))
        self.paths = paths


class Mirror:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            _create(path)
        self.objects = Objects(path)

    def close(self) -> None:
        self.objects.close()

    def has(self, commit: str) -> bool:
        return self.objects.has(commit)

    def tree(self, commit: str) -> Tree:
        return Tree(self.objects, self.objects.tree_of(commit))

    def empty_tree(self) -> Tree:
        return Tree(self.objects, self.objects.write_folder({}))

    def remote(self, *arguments: str, env: Mapping[str, str] | None = None) -> bytes:
        """A command that talks to another repository, and so needs the host's credentials and SSH settings."""
        options = ["-c", f"core.hooksPath={os.devnull}", "-c", "protocol.ext.allow=never"]
        return run_git(self.path, *options, *arguments, env={"GIT_DIR": str(self.path), **(env or {})})

    def fetch(self, source: str, commit: str, env: Mapping[str, str] | None = None) -> None:
        """Bring a commit and its history in, unless an earlier fetch of it ran to its end."""
        ref = f"refs/fetched/{commit}"
        if (self.path / ref).exists():
            return
        with FileLock(self.path / "fetch.lock"):
            for left_by_a_kill in (f"{ref}.lock", "shallow.lock"):
                (self.path / left_by_a_kill).unlink(missing_ok=True)
            options = ["-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow"]
            self.remote("fetch", *options, "--", source, f"+{commit}:{ref}", env=env)

    def commit(self, tree: Tree, parent: str | None, message: str, when: float | None = None) -> str:
        stamp = f"{IDENTITY} {int(time.time() if when is None else when)} +0000"
        headers = [
            f"tree {tree.id}",
            *([f"parent {parent}"] if parent else []),
            f"author {stamp}",
            f"committer {stamp}",
        ]
        text = "\n".join([*headers, "", message.replace("\0", "").strip(), ""])
        return self.objects.write("commit", text.encode(errors="replace"))

    def is_ancestor(self, commit: str, descendant: str) -> bool:
        if commit == descendant or self.objects.read(descendant).startswith(f"parent {commit}".encode(), _AFTER_TREE):
            return True
        return self.has(commit) and not self.objects.git("rev-list", "-1", commit, "--not", descendant)

    def replay(self, old: Tree, new: Tree, onto: Tree) -> Tree:
        """The change from `old` to `new`, merged into `onto`. Raises Conflict."""
        changed = list(new.differences(old))
        if all(_undisturbed(path, old, onto) for path, _, _ in changed):
            return onto.with_entries({path: after for path, _, after in changed})
        base = self.commit(old, None, "base")
        sides = [self.commit(side, base, "side") for side in (onto, new)]
        merged = self.objects.git(
            "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides, allowed=(0, 1)
        )
        tree, *conflicts = os.fsdecode(merged).rstrip("\0").split("\0")
        if conflicts:
            raise Conflict(conflicts)
        if not tree:
            raise GitError("git could not merge; it needs to be version 2.38 or later.")
        return Tree(self.objects, tree)

    def pack(self, commit: str, without: str) -> bytes:
        """The objects that `commit` adds to `without`."""
        return self.objects.git("pack-objects", "-q", "--revs", "--stdout", stdin=f"{commit}\n^{without}\n".encode())

    def unpack(self, pack: bytes) -> None:
        self.objects.git("index-pack", "--stdin", stdin=pack)


def _undisturbed(path: str, old: Tree, onto: Tree) -> bool:
    """Whether `onto` has what `old` had at this path, and no new file where one of its folders must go."""
    folders = (path[:end] for end, character in enumerate(path) if character == "/")
    return old.entry(path) == onto.entry(path) and not any(folder in onto for folder in folders)


def _create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return
        draft = path.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        run_git(path.parent, "init", "-q", "--bare", "--template=", str(draft), env=ISOLATED)
        # Candidate commits have no refs, so nothing may be collected as garbage.
        with (draft / "config").open("a") as config:
            config.write("[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n")
        draft.rename(path)
