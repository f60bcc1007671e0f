"""Which of a repository's files are tests, and which of those are hidden."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from sandbox.git.tree import Tree

_TEST_PATH = re.compile(
    r"""
    (^|/)(tests?|__tests__|__mocks__|__snapshots__|testdata|(unit|integration|functional)_?tests)/
    | ^(testing|spec|fixtures|golden|snapshots|expected)/
    | \.(snap|ambr|golden)$
    | (^|/)expected[\w-]*\.(txt|json|csv|out)$
    | (^|/)(conftest|tests?)\.py$
    | (^|/)test\.[cm]?[jt]s$
    | (^|/)test(_[^/]*\.(py|rb|sh|c|cc|cpp|txt|rst)|[-_][^/]*\.[cm]?[jt]sx?)$
    | _(tests?|spec)\.(py|go|rb|rs|exs|c|cc|cpp|sh)$
    | [-_.](test|spec)\.[cm]?[jt]sx?$
    | [a-z0-9]Tests?\.(java|kt|cs|php|swift)$
    """,
    re.VERBOSE,
)


def is_test_path(path: str) -> bool:
    """Whether the file is a test, or a helper or data of tests, by the usual conventions."""
    return _TEST_PATH.search(path) is not None


def hidden_matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Tells whether a path matches any of these gitignore patterns."""
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns).match_file


def hidden_files(tree: Tree, patterns: Sequence[str]) -> tuple[str, ...]:
    return _hidden_files(tree, tuple(patterns)) if patterns else ()


@lru_cache(maxsize=16)
def _hidden_files(tree: Tree, patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(hidden_matcher(patterns), tree.entries))


def without_hidden(tree: Tree, hidden: Sequence[str], command: str) -> Tree:
    """A file that the command may name, or that makes its folder a package, stays in place with nothing in it."""
    stays = {path: path.endswith(".py") or path.rpartition("/")[2] in command for path in hidden}
    return tree.with_files({path: b"" if kept else None for path, kept in stays.items()}) if hidden else tree
