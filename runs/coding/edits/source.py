"""A text file as lines, with all that is needed to save it again the way it was saved."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from runs.coding.secrets import mask, unmask

_LINE_END = re.compile(r"(\r\n|\r|\n)")
_LONGEST_COMPARISON = 400
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_DECLARED = re.compile(rb"(?:[^\n]*\n)??[ \t]*(?:#[^\n]*?|<\?xml[^\n]*? en)coding[:=][ \t\"']*([-\w.]+)")
_STRAY_BYTE, _SHOWN_BYTE = re.compile("[\udc80-\udcff]"), re.compile("<byte:([89a-f][0-9a-f])>")


@dataclass(frozen=True)
class Source:
    lines: Sequence[str] = ()
    ends: Sequence[str] = ()
    mark: bytes = b""
    encoding: str = "utf-8"

    @classmethod
    def of(cls, content: bytes) -> Source | None:
        """None for what is not text, or could not be written back byte for byte."""
        mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
        encoding, body = _MARKS.get(mark) or _declared(content), content[len(mark) :]
        try:
            text = body.decode(encoding, "surrogateescape")
            if "\0" in text or text.encode(encoding, "surrogateescape") != body:
                return None
        except UnicodeError:
            return None
        parts = [*_LINE_END.split(text), ""]
        if not parts[-2]:
            del parts[-2:]
        return cls(parts[::2], parts[1::2], mark, encoding)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def shown(self) -> list[str]:
        """The lines as a model may see them: secrets masked, bytes that are not of the encoding spelled out."""
        text = _STRAY_BYTE.sub(lambda byte: f"<byte:{ord(byte[0]) & 0xFF:x}>", mask(self.text))
        return text.split("\n") if self.lines else []

    def restored(self, lines: Sequence[str]) -> list[str]:
        """Undoes `shown` in a model's lines. Only this file's own secrets come back, so none can be copied out."""
        text = unmask("\n".join(lines).removeprefix("\ufeff" if self.mark else ""), [self.text])
        if _STRAY_BYTE.search(self.text):
            text = _SHOWN_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), text)
        return text.split("\n") if lines else []

    def replaced(self, start: int, stop: int, lines: Sequence[str]) -> Source:
        """Lines that stay keep their own ends, and new ones take their neighbour's."""
        usual = next((end for end in reversed(self.ends) if end), "\n")
        old_ends = [end or usual for end in self.ends] or [usual]
        ends = old_ends[:start]
        for old, new in aligned(self.lines[start:stop], lines):
            last = min(start + max(old.start, old.stop - 1), len(old_ends) - 1)
            ends += [old_ends[min(start + old.start + offset, last)] for offset in range(len(new))]
        ends += old_ends[stop : len(self.lines)]
        result = [*self.lines[:start], *lines, *self.lines[stop:]]
        if result and result[-1] and self.ends and not self.ends[-1]:
            ends[-1] = ""
        return replace(self, lines=result, ends=ends)

    def content(self) -> bytes:
        """Raises UnicodeEncodeError for a character that the file's encoding lacks."""
        text = "".join(line + end for line, end in zip(self.lines, self.ends, strict=True))
        encoding = self.encoding if self.mark else _declared(text[:400].encode(errors="replace"))
        return self.mark + text.encode(encoding, "surrogateescape")


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, leaves form feeds and Unicode separators inside their lines."""
    return _LINE_END.split(text)[::2]


def aligned(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[range, range]]:
    """Both sequences cut into stretches that stand for each other: equal ones, and the changes between them."""
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[-1 - n] != new[-1 - n]), shortest - head)
    yield range(head), range(head)
    yield from _compared(old, new, range(head, len(old) - tail), range(head, len(new) - tail))
    yield range(len(old) - tail, len(old)), range(len(new) - tail, len(new))


def _compared(old: Sequence[str], new: Sequence[str], was: range, now: range) -> Iterator[tuple[range, range]]:
    if min(len(was), len(now)) <= _LONGEST_COMPARISON:
        matcher = SequenceMatcher(None, old[was.start : was.stop], new[now.start : now.stop])
        yield from ((was[a:b], now[c:d]) for _, a, b, c, d in matcher.get_opcodes())
        return
    # difflib is quadratic, so long stretches are halved first: at a line that each has once, if there is one.
    counts, places = Counter([*(old[n] for n in was), *(new[n] for n in now)]), {new[n]: n - now.start for n in now}
    central = sorted(range(len(was) // 4, 3 * len(was) // 4), key=lambda n: abs(2 * n - len(was)))
    anchors = ((n, places[line]) for n in central if counts[line := old[was[n]]] == 2 and line in places)
    left, right = next(anchors, (len(was) // 2, len(now) // 2))
    yield from _compared(old, new, was[:left], now[:right])
    yield from _compared(old, new, was[left:], now[right:])


def _declared(content: bytes) -> str:
    declaration = _DECLARED.match(content[:400])
    encoding = declaration[1].decode() if declaration else "utf-8"
    try:
        # A declaration that was read as ASCII can only be true of an encoding that extends it.
        return encoding if "coding\\".encode(encoding) == b"coding\\" else "utf-8"
    except (LookupError, UnicodeError):
        return "utf-8"
