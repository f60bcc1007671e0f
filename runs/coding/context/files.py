"""The files of a tree as a model may see them. Hidden tests do not exist here."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from runs.coding.context.outline import Piece, outline, walk
from runs.coding.edits.source import Source
from runs.coding.proof.layout import hidden_matcher
from sandbox.git.objects import Objects
from sandbox.git.tree import EXECUTABLE, FILE, Match, Tree

WORD = re.compile(r"[^\W\d]\w*")
_REMARK = re.compile(r'""".*?(?:"""|\Z)|(?<![^\s])(?:#|//) [^\n]*', re.DOTALL)
_LONG_REMARK = re.compile(
    r'(?P<comment>(?:^[ \t]*+(?:#|//)(?: [^\n]*)?\n)++)|(?:^[ \t]*+r?"""|(?P<data>"""))(?s:.*?)(?:"""|\Z)', re.MULTILINE
)
_PLACE = re.compile(r"`([^`\n]{1,200})`|([\w./-]++)(?:(?::|\", line )(\d{1,7}))?")
# Files that are credentials through and through are shown only when asked for by name.
_PRIVATE = re.compile(r"(?:^|/)(?:\.env[^/]*|\.netrc|\.npmrc|\.pypirc|id_\w+|[^/]*\.(?:pem|key))$")


class File:
    """One blob, with what has been worked out about it."""

    def __init__(self, source: Source) -> None:
        self.source, self.lines = source, source.lines
        self.size = sum(map(len, source.lines)) + len(source.lines)
        self._words: dict[tuple[int, int], frozenset[str]] = {}

    @cached_property
    def shown(self) -> list[str]:
        return self.source.shown()

    @cached_property
    def pieces(self) -> list[Piece]:
        return outline(self.lines)

    @cached_property
    def classes(self) -> list[Piece]:
        return [piece for piece in walk(self.pieces) if piece.children]

    @cached_property
    def import_lines(self) -> list[int]:
        return [n for piece in self.pieces if piece.kind == "import" for n in range(piece.start, piece.stop)]

    @cached_property
    def remarks(self) -> frozenset[int]:
        """The lines of long comments and docstrings, but for the first of each."""
        text, numbers, line, position = self.source.text, set[int](), 0, 0
        for remark in _LONG_REMARK.finditer(text):
            line, position = line + text.count("\n", position, remark.start()), remark.start()
            length = remark[0].rstrip("\n").count("\n") + 1
            if length > 3 and not remark["data"]:
                numbers.update(range(line + 1, line + length - (not remark["comment"])))
        return frozenset(numbers)

    def words(self, start: int, stop: int) -> frozenset[str]:
        """The names that these lines use, outside comments and docstrings."""
        if (start, stop) not in self._words:
            self._words[start, stop] = frozenset(WORD.findall(_REMARK.sub("", "\n".join(self.lines[start:stop]))))
        return self._words[start, stop]


class Files:
    def __init__(self, tree: Tree, hidden_tests: Sequence[str]) -> None:
        self.tree, self.hidden_tests, self.is_hidden = tree, hidden_tests, hidden_matcher(hidden_tests)

    def at(self, tree: Tree) -> "Files":
        return Files(tree, self.hidden_tests)

    def __contains__(self, path: str) -> bool:
        entry = self.tree.entry(path)
        return entry is not None and entry.mode in (FILE, EXECUTABLE) and not self.is_hidden(path)

    def get(self, path: str) -> File | None:
        """None for a file that is missing, hidden, a link or not text."""
        entry = self.tree.entry(path)
        return _file(self.tree.objects, entry.id) if entry and path in self else None

    def paths(self) -> list[str]:
        """Every path. This and `grep` are the only things here whose cost grows with the repository."""
        return [path for path in self.tree.entries if not self.is_hidden(path)]

    def grep(self, words: Iterable[str]) -> list[Match]:
        found = _grep(self.tree, tuple(sorted(words)))
        return [match for match in found if not self.is_hidden(match.path) and not _PRIVATE.search(match.path)]

    def named_in(self, text: str) -> list[tuple[str, int]]:
        """The files that a text names by their path, each with the line given, or 0."""
        places = {(quoted or bare.rstrip("."), int(line or 0)): None for quoted, bare, line in _PLACE.findall(text)}
        return [(path, line) for name, line in places if (path := self._ending(name))]

    def _ending(self, name: str) -> str:
        """A pasted traceback has the paths of another machine, which end in this repository's."""
        parts = name.split("/")[-12:]
        return next((path for n in range(len(parts)) if (path := "/".join(parts[n:])) in self), "")


@lru_cache(maxsize=256)
def _file(objects: Objects, blob: str) -> File | None:
    source = Source.of(objects.read(blob))
    return File(source) if source else None


@lru_cache(maxsize=8)
def _grep(tree: Tree, words: tuple[str, ...]) -> list[Match]:
    return tree.grep(words)
