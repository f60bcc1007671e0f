"""Code blocks that hold only the changed definitions of a file, as weak models send them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from runs.coding.context.outline import Piece, outline, walk
from runs.coding.edits.removals import names_to_remove
from runs.coding.edits.source import Source
from runs.coding.edits.whitespace import in_style_of, indent_of, rewritten

_WORD = re.compile(r"\w+")
_CONFLICT_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")

# The lines to replace, from and up to, and what goes in their place.
_Step = tuple[int, int, list[str]]


@dataclass(frozen=True)
class Overlap:
    """How a block relates to a file."""

    source: Source
    lines: Sequence[str]
    old: Sequence[Piece]
    new: Sequence[Piece]

    @classmethod
    def of(cls, source: Source, lines: Sequence[str]) -> "Overlap":
        return cls(source, lines, outline(source.lines), outline(lines))

    def shared(self) -> set[str]:
        """The definitions at the top of the block that the file has too."""
        return {piece.name for piece in self.new if piece.is_definition} & _defined(self.old)

    def resembles(self) -> bool:
        """Whether most of each one's lines are in the other."""
        old, new = ({line.strip() for line in lines} - {""} for lines in (self.source.lines, self.lines))
        return 2 * len(old & new) >= max(len(old), len(new), 1)

    def left_out(self) -> list[str]:
        """The file's definitions that the block does not have."""
        return sorted({piece.name for piece in self._members() if piece.is_definition} - _defined(self.new))

    def is_quotation(self) -> bool:
        return _is_within(self.lines, self.source.lines)

    def is_fragment(self, intent: str, original: Sequence[str], is_dead: Callable[[str], bool]) -> bool:
        """Whether taking the block for the whole file would lose code that nobody meant to remove.

        `intent` is what was asked and said. What is not in `original` came from earlier attempts, and may go.
        """
        if not self.new or not self.old:
            return False
        if indent_of(self.lines[self.new[0].head]) and not indent_of(self._head(self.old[0])):
            return True
        used, repeats = self._words(self.new), self._repeats_a_definition()
        if repeats and self.resembles() and not self._lacks_imports(used):
            return False
        given = {piece.name for piece in walk(self.new)} | self._words([p for p in self.new if p.kind == "import"])
        accounted = given | names_to_remove(intent)
        missing = [piece for piece in self._members() if piece.name not in accounted]
        if not _defined(self.new):
            return self._only_changes_values() and any(self._head(piece) in original for piece in missing)
        if self.shared() and (
            self._lacks_imports(used) or used & {p.name for p in missing} & {p.name for p in self.old}
        ):
            return True
        has_statements, heads = any(piece.kind == "other" for piece in self.new), set(original)
        if (
            not has_statements
            and not self.is_quotation()
            and any(self._runs(p) and self._head(p) in heads for p in self.old)
        ):
            return bool(self.shared())
        unused = self._words_of_old_versions() - used
        lost = [p for p in missing if p.is_definition and p.name not in unused and self._head(p) in heads]
        if all(piece in self.old and piece.start == piece.head and is_dead(piece.name) for piece in lost):
            return False
        kept = [piece for piece in walk(self.old) if piece.kind == "function" and piece.name in given]
        return (len(lost) >= len(kept) or not repeats) and bool(self.shared() or not has_statements)

    def spliced(self) -> Source | None:
        """The file with the block's definitions in place of its own; None unless each has exactly one place."""
        placeable = self.old and (_defined(self.new) or self._only_changes_values())
        steps = list(self._steps(self.old, self.new, top=True)) if placeable else [None]
        if None in steps:
            return None
        source, reached = self.source, len(self.source.lines)
        for start, stop, lines in sorted(filter(None, steps), key=lambda step: step[:2])[::-1]:
            if stop > reached:
                return None
            source, reached = source.replaced(start, stop, lines), start
        return source

    def _steps(self, old: Sequence[Piece], new: Sequence[Piece], top: bool = False) -> Iterator[_Step | None]:
        used = self._words([piece for piece in new if piece.is_definition])
        places = [self._places(piece, old, top) for piece in new]
        anchor = next(
            (found[0] for piece, found in zip(new, places, strict=True) if found and piece.is_definition), None
        )
        after = anchor is None and bool(_defined(new))
        anchor = anchor or next((piece for piece in reversed(old) if piece.is_definition), old[-1])
        for piece, found in zip(new, places, strict=True):
            if len(found) > 1:
                yield None
            elif found and (piece.is_definition or not after or piece.name in used):
                yield from self._replacing(found[0], piece)
                anchor, after = (found[0], True) if piece.is_definition else (anchor, after)
            elif piece.kind == "import" and top:
                yield from self._importing(piece)
            elif piece.is_definition or (piece.kind == "value" and (not top or (piece.name in used and not after))):
                lines, gap = self._moved(piece, anchor, piece.start), [""] * (1 if indent_of(self._head(anchor)) else 2)
                yield (anchor.stop, anchor.stop, gap + lines) if after else (anchor.start, anchor.start, lines + gap)

    def _places(self, piece: Piece, old: Sequence[Piece], top: bool) -> list[Piece]:
        def namesakes(pieces: Sequence[Piece]) -> list[Piece]:
            return [other for other in pieces if piece.name and (other.name, other.kind) == (piece.name, piece.kind)]

        found = namesakes(old)
        is_method = indent_of(self.lines[piece.head]) or re.search(r"\((?:self|cls)\b", self.lines[piece.head])
        if top and piece.is_definition and (is_method or not found):
            found = namesakes([member for other in old for member in walk(other.children)]) or found
        # A property and its setter share a name; their first lines tell them apart.
        alike = [other for other in found if self.source.lines[other.start].strip() == self.lines[piece.start].strip()]
        return alike if len(found) > 1 and alike else found

    def _replacing(self, old: Piece, new: Piece) -> Iterator[_Step | None]:
        if _defined(old.children) - _defined(new.children):
            yield from self._steps(old.children, new.children)
            return
        # Decorators that the block leaves out stay.
        start = old.start if new.start < new.head else old.head
        lines, before = self._moved(new, old, new.start), self.source.lines[start : old.stop]
        if not _is_within(lines, before):
            yield start, old.stop, rewritten(before, lines)

    def _importing(self, piece: Piece) -> Iterator[_Step]:
        lines = list(self.lines[piece.start : piece.stop])
        needed = set(_WORD.findall(" ".join(lines).rpartition("import")[2])) - _defined(self.new)
        if needed and not _is_within(lines, self.source.lines):
            imports = [other for other in self.old if other.kind == "import"]
            place = imports[-1].stop if imports else next((p.start for p in self.old if p.kind != "other"), 0)
            yield place, place, lines if imports else [*lines, "", ""]

    def _moved(self, piece: Piece, beside: Piece, start: int) -> list[str]:
        """The piece's lines, indented as the file's piece is."""
        own, wanted = indent_of(self.lines[piece.head]), indent_of(self._head(beside))
        lines = in_style_of(self.source.lines, [line.removeprefix(own) for line in self.lines[start : piece.stop]])
        if own == wanted and not any("\t" in line for line in lines):
            return list(self.lines[start : piece.stop])
        return [wanted + line if line.strip() else line for line in lines]

    def _head(self, piece: Piece) -> str:
        return self.source.lines[piece.head]

    def _runs(self, piece: Piece) -> bool:
        return piece.kind == "other" and not self._head(piece).startswith(('"', "'", *_CONFLICT_MARKERS))

    def _only_changes_values(self) -> bool:
        """Whether the block just gives new values to some of the file's settings."""
        names, lines = {piece.name for piece in self.old if piece.kind == "value"}, self.source.lines
        return bool(self.new) and all(
            piece.kind == "value"
            and piece.name in names
            and not _is_within(self.lines[piece.start : piece.stop], lines)
            for piece in self.new
        )

    def _members(self) -> list[Piece]:
        """The file's named pieces, and the members of those classes that the block has too."""
        shared = self.shared()
        inner = [member for piece in self.old if piece.name in shared for member in piece.children]
        return [piece for piece in [*self.old, *inner] if piece.name]

    def _words(self, pieces: Sequence[Piece]) -> set[str]:
        return {
            word for piece in pieces for line in self.lines[piece.start : piece.stop] for word in _WORD.findall(line)
        }

    def _words_of_old_versions(self) -> set[str]:
        shared = self.shared()
        spans = [self.source.lines[old.start : old.stop] for old in self.old if old.name in shared and not old.children]
        return {word for span in spans for line in span for word in _WORD.findall(line)}

    def _lacks_imports(self, used: set[str]) -> bool:
        imports = [self._head(piece) for piece in self.old if piece.kind == "import"]
        imported = {word for line in imports for word in _WORD.findall(line.rpartition("import")[2])} - {"as"}
        return bool(imported & used) and not any(piece.kind == "import" for piece in self.new)

    def _repeats_a_definition(self) -> bool:
        """A model that copies out a definition which it did not change is writing the whole file."""
        old = {tuple(self.source.lines[piece.start : piece.stop]) for piece in walk(self.old)}
        return any(tuple(self.lines[p.start : p.stop]) in old for p in walk(self.new) if p.kind == "function")


def _defined(pieces: Sequence[Piece]) -> set[str]:
    return {piece.name for piece in walk(pieces) if piece.is_definition}


def _is_within(lines: Sequence[str], file: Sequence[str]) -> bool:
    """Whether the lines are just a quotation from the file."""
    return "\n".join(["", *map(str.rstrip, lines), ""]) in "\n".join(["", *map(str.rstrip, file), ""])
