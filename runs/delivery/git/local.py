"""A repository on this host. It is a person's, so none of its hooks, monitors or filters is ever run."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from runs.delivery.errors import Blocked, RepositoryError
from runs.delivery.git.checkout import Checkout
from runs.delivery.git.location import GUARDS
from runs.delivery.git.locks import Turn, clear_left, take_turn
from sandbox.git.command import GitError, run_git, start_git
from sandbox.git.mirror import Mirror
from sandbox.git.tree import Tree

_REWRITES = {"rebase-merge/head-name": "rebase", "rebase-apply/head-name": "rebase", "BISECT_START": "bisect"}


class Local:
    def __init__(self, path: Path) -> None:
        self.path = path

    def git(self, *arguments: str, env: Mapping[str, str] | None = None, stdin: bytes | None = None) -> str:
        if not self.path.is_dir():
            raise RepositoryError(f"{self.path} is not a folder on this host. Restore it, or correct the project.")
        # Were its .git removed, git would otherwise act on whichever repository lies above the folder.
        bounded = {"GIT_CEILING_DIRECTORIES": str(self.path.parent), **(env or {})}
        return os.fsdecode(run_git(self.path, *GUARDS, *arguments, env=bounded, stdin=stdin))

    @cached_property
    def folders(self) -> list[Path]:
        """This worktree's git folder, and the one that all worktrees share."""
        found = self.git("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
        return [Path(line) for line in found.splitlines()]

    @property
    def checked_out(self) -> bool:
        return (self.path / ".git").exists()

    def read(self, ref: str) -> str | None:
        return self.git("rev-parse", "--revs-only", ref).strip() or None

    def head(self) -> str | None:
        """The branch that is checked out or being rebased, else the commit."""
        if branch := self.git("branch", "--show-current").strip():
            return f"refs/heads/{branch}"
        return next(iter(_rewritten(self.folders[0])), None) or self.read("HEAD")

    def named(self, folder: str) -> dict[str, str]:
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname)", folder)
        return dict(line.split(" ") for line in listed.splitlines())

    def fetch(self, mirror: Mirror, id: str) -> None:
        mirror.fetch(str(self.path), id)

    def swap(self, mirror: Mirror, ref: str, new: str, old: str | None) -> None:
        """Files first and the ref last: cut short, the change looks uncommitted, never like its own reversal."""
        common = self.folders[1]
        with take_turn(common) as turn, ExitStack() as stack:
            checkouts = self._checkouts(ref)
            self.git("unpack-objects", "-q", stdin=self._pack(mirror, new, old))
            indexes = [checkout.git_dir / "index.lock" for checkout in checkouts]
            turn.may_leave(new, [*self._locks_of(ref), *indexes])
            for checkout in checkouts:
                stack.enter_context(checkout.locked())
            with self._holding(turn, ref, new, old):
                if checkouts:
                    before = mirror.tree(old) if old else mirror.empty_tree()
                    updates = [(checkout, checkout.plan(before, mirror.tree(new))) for checkout in checkouts]
                    for checkout, plan in updates:
                        checkout.carry_out(plan)

    def uncommitted(self) -> list[str]:
        """Files under a filter (LFS, git-crypt) are left out: reading them truly means running it."""
        if not self.checked_out:
            return []
        options = ["--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"]
        rows = self.git("--no-optional-locks", "status", *options, "--", ":(attr:!filter)").split("\0")
        return sorted({row[3:] for row in rows if row and not row.endswith("/")})

    def with_uncommitted(self, tree: Tree) -> Tree:
        paths = self.uncommitted()
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_OBJECT_DIRECTORY": str(tree.objects.path / "objects")}
            plain = ["-c", "core.splitIndex=false", "-c", "index.sparse=false"]
            self.git(*plain, "read-tree", tree.id, env=env)
            names = os.fsencode("".join(f"{path}\0" for path in paths))
            self.git(*plain, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", env=env, stdin=names)
            return Tree(tree.objects, self.git(*plain, "write-tree", env=env).strip())

    def _pack(self, mirror: Mirror, new: str, old: str | None) -> bytes:
        if old:
            return mirror.pack(new, old)
        # What the mirror fetched came from here, so only the platform's own commits are sent.
        return mirror.objects.git(
            "pack-objects", "-q", "--revs", "--stdout", stdin=f"{new}\n--not\n".encode() + self._shared(mirror, new)
        )

    def _shared(self, mirror: Mirror, new: str) -> bytes:
        """The nearest ancestors of `new` that this repository has."""
        recent = mirror.objects.git("rev-list", "--max-count=200", new)
        answers = self.git("cat-file", "--batch-check=%(objectname)", stdin=recent).splitlines()
        return "".join(f"{id}\n" for id in answers[1:] if not id.endswith("missing")).encode()

    def _checkouts(self, ref: str) -> list[Checkout]:
        if not ref.startswith("refs/heads/"):
            return []
        git_dir, common = self.folders
        for folder in (common, *common.glob("worktrees/*")):
            if operation := _rewritten(folder).get(ref):
                raise Blocked(f"A {operation} of {ref.removeprefix('refs/heads/')} is in progress. Finish or abort it.")
        found = []
        for record in self.git("worktree", "list", "--porcelain", "-z").split("\0\0"):
            first, *facts = record.split("\0")
            path = Path(first.removeprefix("worktree "))
            if f"branch {ref}" not in facts:
                continue
            if path == self.path or (path == git_dir and self.checked_out):  # git lists a separate git folder itself
                found.append(Checkout(self.path, git_dir))
            elif (path / ".git").exists():
                found.append(Checkout(path, Local(path).folders[0]))
        return found

    @contextmanager
    def _holding(self, turn: Turn, ref: str, new: str, old: str | None) -> Iterator[None]:
        """Locks the ref at `old` and moves it at the end. If this process dies, git sees its input end and lets go."""
        command = [*GUARDS, "update-ref", "-m", "autoplatform", "--stdin"]
        git = start_git(self.path, *command, keep=[turn.descriptor])
        try:
            with git:
                _order(git, f"start\nupdate {ref} {new} {old or '0' * 40}\nprepare\n", b"prepare: ok\n")
                yield
                _order(git, "commit\n", b"commit: ok\n")
        finally:
            if git.wait() < 0:  # git alone was killed
                clear_left(new, self._locks_of(ref))

    def _locks_of(self, ref: str) -> list[Path]:
        git_dir, common = self.folders
        return [common / f"{ref}.lock", git_dir / "HEAD.lock"]


def _order(git: subprocess.Popen[bytes], text: str, answer: bytes) -> None:
    assert git.stdin and git.stdout and git.stderr
    git.stdin.write(os.fsencode(text))
    git.stdin.flush()
    if answer not in git.stdout:
        complaint = git.stderr.read().decode(errors="replace")
        if ".lock': File exists" in complaint:
            raise Blocked("Another git command is at work on the branch. Let it end, or remove the .lock file it left.")
        raise GitError(complaint)


def _rewritten(git_dir: Path) -> dict[str, str]:
    """The branches that a worktree has detached from and will write when it is done, each with the operation."""
    return {
        "refs/heads/" + os.fsdecode((git_dir / name).read_bytes()).strip().removeprefix("refs/heads/"): operation
        for name, operation in _REWRITES.items()
        if (git_dir / name).exists()
    }
