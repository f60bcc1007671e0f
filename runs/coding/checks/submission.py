"""A patch as the builder sent it, with a view of the repository as it would leave it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from runs.coding.checks.source import ChangedFile, changed_files
from sandbox.git.tree import FOLDER, Change, Tree


@dataclass(frozen=True)
class Submission:
    base: Tree
    patch: Sequence[Change]
    claimed: Sequence[str] = ()
    # Importable top-level names. Empty where the environment is not known.
    modules: frozenset[str] = frozenset()
    python: tuple[int, int] = (3, 11)
    allowed_paths: Sequence[str] = ()
    hidden_tests: Sequence[str] = ()
    _folders: dict[str, Mapping[str, str]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def changes(self) -> Mapping[str, Change]:
        """The changes that alter content or mode, by path."""
        return {change.path: change for change in self.patch if self._alters(change)}

    @cached_property
    def files(self) -> list[ChangedFile]:
        return changed_files(self.changes.values())

    @cached_property
    def written(self) -> list[ChangedFile]:
        return [file for file in self.files if not file.is_deleted]

    def read(self, path: str) -> bytes | None:
        return self.changes[path].after if path in self.changes else self.base.read(path)

    def children(self, folder: str) -> Mapping[str, str]:
        """The mode of each name in a folder, after the patch."""
        if folder not in self._folders:
            self._folders[folder] = self._children(folder)
        return self._folders[folder]

    def mode(self, path: str) -> str | None:
        folder, _, name = path.rpartition("/")
        return self.children(folder).get(name)

    def _children(self, folder: str) -> Mapping[str, str]:
        prefix = f"{folder}/" if folder else ""
        modes = {name: entry.mode for name, entry in self.base.children(folder).items()}
        inside = {path.removeprefix(prefix): c for path, c in self.changes.items() if path.startswith(prefix)}
        for name in {path.partition("/")[0] for path, change in inside.items() if change.after is None}:
            if modes.get(name) != FOLDER or not self.children(prefix + name):
                modes.pop(name, None)
        for path, change in inside.items():
            if change.after is not None:
                name, slash, _ = path.partition("/")
                modes[name] = FOLDER if slash else change.mode
        return modes

    def _alters(self, change: Change) -> bool:
        entry = self.base.entry(change.path)
        return change.before != change.after or (entry is not None and entry.mode != change.mode)
