"""Applies one SEARCH and REPLACE to one file."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from runs.coding.edits.forms import EditError
from runs.coding.edits.names import DOCUMENTS
from runs.coding.edits.source import Source
from runs.coding.edits.whitespace import in_style_of, refitted
from runs.coding.prompts.render import fenced

DIVIDER = re.compile(r"={7}\s*")
_PLACES_NAMED = 5


def dividers(body: Sequence[str]) -> list[int]:
    return [number for number, line in enumerate(body) if DIVIDER.fullmatch(line)]


def replacement_in(path: str, body: Sequence[str], divider: int) -> Sequence[str]:
    """Models close a block with one divider too many. Only in a document may that be a title's underline."""
    lines = body[divider + 1 :]
    is_document = PurePosixPath(path).suffix in ("", *DOCUMENTS)
    return lines[:-1] if dividers(lines) == [len(lines) - 1] and not is_document else lines


def search_and_replace(
    path: str, source: Source, body: Sequence[str], dividers_before: int | None = None
) -> Source | None:
    """None where no SEARCH of the body is in the file. Raises EditError where it is there more than once."""
    body, file = source.restored(body), _File(source.lines)
    possible = dividers(body) if dividers_before is None else dividers(body)[dividers_before : dividers_before + 1]
    candidates = [divider for divider in possible if "".join(body[:divider]).strip()]
    # If a SEARCH matches then so does each shorter one, which lets a bisection find the longest.
    matching = bisect_left(candidates, True, key=lambda divider: _squeezed(body[:divider]) not in file.squeezed)
    for divider in reversed(candidates[max(0, matching - 2) : matching]):
        search, replacement = body[:divider], replacement_in(path, body, divider)
        for way in (file.exactly, file.loosely, file.within_lines):
            if places := way(search, replacement):
                if len(places) > 1:
                    raise EditError(_ambiguous(path, [start + 1 for start, _, _ in places]))
                return source.replaced(*places[0])
    return None


def mismatch(path: str, source: Source, body: Sequence[str]) -> str:
    """Feedback for a SEARCH that is not in the file, with the lines that come closest."""
    search = [line for line in source.restored(body[: dividers(body)[0]]) if line.strip()][:200]
    offsets = {_squeezed([line]): offset for offset, line in enumerate(search)}
    votes: Counter[int] = Counter()
    for number, line in enumerate(source.lines):
        if (key := _squeezed([line])) in offsets:
            votes[max(0, number - offsets[key])] += len(key)
    problem = f"A SEARCH does not match {path}. Copy its lines exactly from the file."
    if not votes:
        return f"{problem} None of its lines is there."
    start = votes.most_common(1)[0][0]
    nearest = "\n".join(line[:200] for line in source.shown()[start : start + min(len(search) + 2, 30)])
    return f"{problem} The closest lines, from {path}:{start + 1}, are:\n{fenced(nearest)}"


# The lines to replace, from and up to, and what goes in their place.
_Place = tuple[int, int, Sequence[str]]


class _File:
    """Three ways to find lines, each looser than the last. All are substring searches, so all take linear time."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines, self.text = lines, "\n".join(lines)

    @cached_property
    def squeezed(self) -> str:
        return _squeezed(self.lines)

    def exactly(self, search: Sequence[str], replacement: Sequence[str]) -> list[_Place]:
        if not any(line.startswith((" ", "\t")) for line in search):
            replacement = in_style_of(self.lines, replacement)
        return [(start, start + len(search), replacement) for start in _starts(self.text, "\n".join(search))]

    def loosely(self, search: Sequence[str], replacement: Sequence[str]) -> list[_Place]:
        """Whatever the indentation, spacing and blank lines."""
        filled = [number for number, line in enumerate(self.lines) if line.strip()]
        wanted = [number for number, line in enumerate(search) if line.strip()]
        places: list[_Place] = []
        for first in _starts(self.squeezed, _squeezed(search)):
            numbers = dict(zip(wanted, filled[first:], strict=False))
            for offset, line in enumerate(search):
                # Blank lines take part where both sides have them.
                beside = numbers[offset - 1] + 1 if offset - 1 in numbers else numbers[wanted[0]] - wanted[0] + offset
                blank = not line.strip() and 0 <= beside < len(self.lines) and not self.lines[beside].strip()
                if blank and (offset - 1 in numbers or offset < wanted[0]):
                    numbers[offset] = beside
            start, stop = min(numbers.values()), max(numbers.values()) + 1
            places.append((start, stop, self._refit(search, replacement, numbers, stop)))
        return places

    def within_lines(self, search: Sequence[str], replacement: Sequence[str]) -> list[_Place]:
        """A SEARCH that starts or ends in the middle of a line, though never in the middle of a word."""
        wanted = "\n".join(search)
        places: list[_Place] = []
        for start in _positions(self.text, wanted):
            stop = start + len(wanted)
            if not any(re.fullmatch(r"\w\w", self.text[max(0, edge - 1) : edge + 1]) for edge in (start, stop)):
                before, after = self.text[:start].rpartition("\n")[2], self.text[stop:].partition("\n")[0]
                first = self.text.count("\n", 0, start)
                places.append((first, first + len(search), (before + "\n".join(replacement) + after).split("\n")))
        return places

    def _refit(
        self, search: Sequence[str], replacement: Sequence[str], numbers: dict[int, int], stop: int
    ) -> list[str]:
        order = sorted(numbers)
        following = [*(numbers[offset] for offset in order[1:]), stop]
        # A line that stays brings along the blank lines after it, which the SEARCH left out.
        found = {n: "\n".join(self.lines[numbers[n] : end]) for n, end in zip(order, following, strict=True)}
        lines = refitted(search, replacement, found)
        if not any(line.startswith((" ", "\t")) for line in found.values()):
            lines = in_style_of(self.lines, lines)
        return [part for line in lines for part in line.split("\n")]


def _squeezed(lines: Sequence[str]) -> str:
    return "\n".join("".join(line.split()) for line in lines if line.strip())


def _positions(text: str, wanted: str) -> list[int]:
    found: list[int] = []
    while len(found) < _PLACES_NAMED and (position := text.find(wanted, found[-1] + 1 if found else 0)) >= 0:
        found.append(position)
    return found


def _starts(text: str, wanted: str) -> list[int]:
    """The numbers of the lines at which these whole lines begin."""
    return [text.count("\n", 0, position) for position in _positions(f"\n{text}\n", f"\n{wanted}\n")]


def _ambiguous(path: str, lines: Sequence[int]) -> str:
    places = ", ".join(f"{path}:{line}" for line in lines)
    return f"A SEARCH matches more than one place ({places}). Add neighbouring lines until it matches only one."
