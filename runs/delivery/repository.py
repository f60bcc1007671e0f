"""A project's repository, wherever it is: reading its branches, and moving them by compare-and-swap."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from runs.delivery.errors import Blocked, Moved, RepositoryError
from runs.delivery.git.local import Local
from runs.delivery.git.location import branch_ref, is_local, locate, one_line
from runs.delivery.git.remote import Remote
from runs.delivery.git.submodules import fetch_submodules
from sandbox.git.command import GitError
from sandbox.git.mirror import IDENTITY, Mirror
from sandbox.git.tree import Tree

__all__ = ["DETACHED", "Blocked", "Moved", "Repository", "RepositoryError", "default_branch", "is_local", "locate"]

# Stands for the branch where a checkout is on none. It can be fetched, but nothing can land on it.
DETACHED = "HEAD"
_USUAL = ("refs/heads/main", "refs/heads/master")


class Repository:
    def __init__(self, location: str, mirror: Mirror, token_env: str = "") -> None:
        self.location, self.mirror = location, mirror
        self._place = _open(location, token_env)

    def tip(self, branch: str) -> str | None:
        return self._read(DETACHED if branch == DETACHED else branch_ref(branch))

    def fetch(self, branch: str) -> str:
        """The branch's tip, which is then in the mirror with the commits of its submodules."""
        tip = self.tip(branch)
        with _explained(self.location):
            if tip is None:
                raise _no_branch(self.location, branch, self._place.named("refs/heads"))
            if len(tip) != 40:
                raise RepositoryError(f"{self.location} names its objects by SHA-256; only SHA-1 is supported.")
            self._place.fetch(self.mirror, tip)
            fetch_submodules(self.mirror, tip, self._place)
        return tip

    def land(self, branch: str, commit: str, expected: str) -> None:
        """Fast-forward the branch from `expected`. Does nothing if the branch already holds the commit."""
        if branch == DETACHED:
            raise RepositoryError(f"{self.location} is on no branch to merge into. Give the project a branch.")
        if not self.mirror.is_ancestor(expected, commit):
            raise ValueError(f"{commit} does not descend from {expected}.")
        try:
            self._swap(branch_ref(branch), commit, expected)
        except (RepositoryError, Blocked):
            tip = self.fetch(branch)
            if tip == expected:
                raise
            if not self.mirror.is_ancestor(commit, tip):
                raise Moved(branch) from None

    def publish(self, branch: str, commit: str, ours: Collection[str]) -> None:
        """Create one of the platform's own branches, or move it from a commit that the platform put there."""
        self._claim(branch_ref(branch), commit, ours)

    def tags(self) -> list[str]:
        with _explained(self.location):
            return [name.removeprefix("refs/tags/") for name in self._place.named("refs/tags")]

    def tag(self, name: str, commit: str, message: str, when: float) -> None:
        """An annotated tag. The same arguments give the same object, by which a second call knows its own."""
        text = f"object {commit}\ntype commit\ntag {name}\ntagger {IDENTITY} {int(when)} +0000\n\n{message}\n"
        self._claim(f"refs/tags/{name}", self.mirror.objects.write("tag", text.encode(errors="replace")), ())

    def uncommitted(self) -> list[str]:
        """The files of a checkout that are changed, deleted, or new and not ignored."""
        with _explained(self.location):
            return self._place.uncommitted() if isinstance(self._place, Local) else []

    def with_uncommitted(self, tree: Tree) -> Tree:
        """The tree with those files as they are on disk. The checkout is only read."""
        with _explained(self.location):
            return self._place.with_uncommitted(tree) if isinstance(self._place, Local) else tree

    def _read(self, ref: str) -> str | None:
        with _explained(self.location):
            return self._place.read(ref)

    def _claim(self, ref: str, new: str, ours: Collection[str]) -> None:
        old = self._read(ref)
        if old == new:
            return
        if old is not None and old not in ours:
            raise Moved(ref)
        try:
            self._swap(ref, new, old)
        except RepositoryError:
            now = self._read(ref)
            if now == old:
                raise
            if now != new:
                raise Moved(ref) from None

    def _swap(self, ref: str, new: str, old: str | None) -> None:
        with _explained(self.location):
            self._place.swap(self.mirror, ref, new, old)


def default_branch(location: str, token_env: str = "") -> str:
    """The repository's own branch. Detached, it is a branch at the same commit, or else DETACHED."""
    place = _open(location, token_env)
    with _explained(location):
        head = place.head() or ""
        on_branch = head.startswith("refs/heads/")
        if on_branch and place.read(head):
            return head.removeprefix("refs/heads/")
        branches = place.named("refs/heads")
    if head and not on_branch:
        branches = {name: tip for name, tip in branches.items() if tip == head} or {DETACHED: head}
    elif not branches or (isinstance(place, Local) and place.checked_out):
        raise _no_branch(location, head.removeprefix("refs/heads/"), branches)
    return min(branches, key=lambda name: (name not in _USUAL, name)).removeprefix("refs/heads/")


def _open(location: str, token_env: str) -> Local | Remote:
    return Local(Path(location)) if is_local(location) else Remote(location, token_env)


def _no_branch(location: str, branch: str, branches: Collection[str]) -> RepositoryError:
    if not branches:
        return RepositoryError(f"{location} has no commit yet. Commit its files first.")
    names = ", ".join(name.removeprefix("refs/heads/") for name in sorted(branches)[:10])
    return RepositoryError(f"{location} has no commit on a branch named {branch}. Use one of: {names}.")


@contextmanager
def _explained(location: str) -> Iterator[None]:
    try:
        yield
    except (GitError, OSError) as error:
        remedy = "the folder and its permissions" if is_local(location) else "the address, and the token or SSH key"
        raise RepositoryError(f"git failed on {location} ({one_line(error)}). Check {remedy}.") from None
