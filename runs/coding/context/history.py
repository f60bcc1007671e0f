"""What earlier attempts changed."""

from difflib import unified_diff
from itertools import islice

from runs.coding.context.files import Files
from runs.coding.edits.source import aligned
from sandbox.git.tree import Tree

_MOST_FILES = 20


def changed_lines(base: Tree, files: Files) -> dict[str, list[int]]:
    """For each file that differs from the base, the first line of each stretch that does."""
    changed = {}
    for path, old, new in _versions(files.at(base), files):
        stretches = (
            (was, now) for was, now in aligned(old, new) if old[was.start : was.stop] != new[now.start : now.stop]
        )
        changed[path] = [now.start for _, now in stretches]
    return changed


def undone_diff(files: Files, discarded: Tree | None) -> str:
    """A diff of the masked files: a diff masked afterwards could show the middle of a key without its header."""
    rows: list[str] = []
    for path, old, new in _versions(files, files.at(discarded)) if discarded else ():
        rows += [path, *islice(unified_diff(old, new, lineterm="", n=1), 2, None)]
    return "\n".join(rows)


def _versions(before: Files, after: Files) -> list[tuple[str, list[str], list[str]]]:
    paths = (path for path, _, _ in after.tree.differences(before.tree) if not after.is_hidden(path))
    pairs = ((path, before.get(path), after.get(path)) for path in islice(paths, _MOST_FILES))
    return [(path, old.shown if old else [], new.shown if new else []) for path, old, new in pairs]
