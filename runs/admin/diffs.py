"""A unified diff as highlighted files. No line is left out unless the page says so."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath

from django.utils.safestring import SafeString, mark_safe
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, String, is_token_subtype

from runs.admin.text import hides_something, visible

MOST_LINES = 20_000
# Colour is a nicety, and some lexers take quadratic time on text that was made to hurt them.
LONGEST_COLOURED_LINE, COLOURING_SECONDS = 500, 2.0
# The browser lays out only the batches that are on screen.
BATCH = 100
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_STYLES = {Comment: "c", Keyword: "k", String: "s", Number: "n", Name.Function: "f", Name.Class: "f"}
_lexer_for = lru_cache(256)(find_lexer_class_for_filename)
_KINDS = {"+": "add", "-": "del", " ": "same"}


@dataclass
class File:
    path: str
    # What git says about it: a new mode, a former name, that it is binary.
    remarks: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    batches: list[SafeString] = field(default_factory=list)

    @property
    def added(self) -> int:
        return sum(line.startswith("+") for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.startswith("-") for line in self.lines)

    @property
    def has_unseen(self) -> bool:
        return hides_something("\n".join([self.path, *self.lines, ""]))


@dataclass(frozen=True)
class Diff:
    files: list[File]
    left_out: int


def read_files(diff: str) -> list[File]:
    files: list[File] = []
    for line in diff.removesuffix("\n").split("\n"):  # not splitlines(): a form feed would start a line of its own
        if line.startswith("diff --git "):
            names = line.removeprefix("diff --git ")
            files.append(File(_path(names[len(names) // 2 + 1 :])))
        elif not files:
            continue
        elif files[-1].lines or line.startswith("@@"):
            files[-1].lines.append(line)
        elif line.startswith("rename to "):
            files[-1].path = line.removeprefix("rename to ")
        elif not line.startswith(("index ", "--- ", "+++ ")):
            files[-1].remarks.append(line)
    return files


def _path(name: str) -> str:
    """git quotes a name that holds control characters, and so it stays."""
    return re.sub(r'^("?)b/', r"\1", name)


def highlighted(diff: str) -> Diff:
    files, room = read_files(diff), MOST_LINES
    deadline = time.thread_time() + COLOURING_SECONDS
    for file in files:
        if shown := file.lines[: max(room, 0)]:
            rows = list(_rows(shown, _coloured(shown, file.path, deadline)))
            file.batches = [mark_safe("".join(rows[start : start + BATCH])) for start in range(0, len(rows), BATCH)]
        room -= len(file.lines)
    return Diff(files, left_out=max(-room, 0))


def _coloured(lines: Sequence[str], path: str, deadline: float) -> Iterator[str]:
    """The HTML of each line. Each side of a hunk is read as a whole, so that a long string keeps its colour."""
    name = PurePosixPath(path)
    kind = _lexer_for(f"file{name.suffix}" if name.suffix else name.name) if time.thread_time() < deadline else None
    lexer = kind() if kind else None
    starts = [number for number, line in enumerate(lines) if line.startswith("@@")]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        hunk = lines[start + 1 : end]
        old, new = (
            _side([line[1:].removesuffix("\r") for line in hunk if line[:1] in marks], lexer, deadline)
            for marks in (("-", " "), ("+", " "))
        )
        yield visible(lines[start])
        for line in hunk:
            if line.startswith(" "):
                next(old)
            html = next(old if line[0] == "-" else new) if line[:1] in _KINDS else visible(line)
            yield html + ('<span class="muted">\N{SYMBOL FOR CARRIAGE RETURN}</span>' if line.endswith("\r") else "")


def _side(lines: list[str], lexer: Lexer | None, deadline: float) -> Iterator[str]:
    done, pieces, html = 0, list[str](), list[str]()
    if lexer and max(map(len, lines), default=0) <= LONGEST_COLOURED_LINE:
        for _, token, value in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
            if time.thread_time() > deadline:
                break
            style = next((style for family, style in _STYLES.items() if is_token_subtype(token, family)), "")
            for number, piece in enumerate(value.split("\n")):
                if number:
                    if lines[done : done + 1] != ["".join(pieces)]:  # a lexer must not change what is approved
                        yield from map(visible, lines[done:])
                        return
                    yield "".join(html)
                    done, pieces, html = done + 1, [], []
                pieces.append(piece)
                html.append(f'<span class="{style}">{visible(piece)}</span>' if style and piece else visible(piece))
    yield from map(visible, lines[done:])


def _rows(lines: Sequence[str], contents: Iterator[str]) -> Iterator[str]:
    old = new = 0
    for line, html in zip(lines, contents, strict=True):
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
        kind = _KINDS.get(line[:1], "hunk")
        in_old, in_new = kind in ("del", "same"), kind in ("add", "same")
        numbers = f"<i>{old if in_old else ''}</i><i>{new if in_new else ''}</i>"
        yield f'<div class="{kind}">{numbers}<code>{html}</code></div>'
        old, new = old + in_old, new + in_new
