"""A file cut into its definitions, by indentation alone, so that any language will do and broken code too."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["class", "function", "value", "import", "other"]

_MODIFIERS = r"(?:(?:export|default|public|private|protected|static|final|abstract|async|pub|pub\(crate\)) ){0,5}"
_KINDS: list[tuple[Kind, re.Pattern[str]]] = [
    ("import", re.compile(r"(?:import[ ({]|from \S+ import|use |using |#include|require[ _]|const .*= require\()()")),
    ("class", re.compile(_MODIFIERS + r"(?:class|struct|interface|trait|impl|enum|module|type) (\w+)")),
    ("function", re.compile(_MODIFIERS + r"(?:def|function\*?|fn|fun|sub|func(?: \([^)]*\))?) (?:self\.)?(\w+)")),
    ("function", re.compile(_MODIFIERS + r"(?:const|let|var) (\w+) = (?:async )?(?:function|.*=>)")),
    ("value", re.compile(_MODIFIERS + r"(?:(?:const|let|var) )?(\w+)(?:: [^=]+)? ?=(?!=)")),
    ("function", re.compile(r"(?!(?:if|for|while|switch|else|return)\b)(?:[\w<>\[\],:*&]+ ){0,6}\*?(\w+)\(.*\{$")),
]
_CONTINUATION = re.compile(r"[)\]}{]|(?:end|else|elif|except|finally)\b")
_COMMENT = ("#", "//", "/*", "*")
_QUOTES = re.compile(r'"""|\'\'\'|"(?:[^"\\]|\\.)*+"?|\'(?:[^\'\\]|\\.)*+\'?|#.*')
_DEEPEST = 4


@dataclass(frozen=True)
class Piece:
    kind: Kind
    name: str
    # Lines from `start` up to `stop`; decorators come before `head`.
    start: int
    head: int
    stop: int
    children: Sequence[Piece] = ()

    @property
    def is_definition(self) -> bool:
        return self.kind in ("class", "function")


def outline(lines: Sequence[str]) -> list[Piece]:
    """The top-level statements. Classes have their members as children."""
    return _pieces(lines, list(_code_lines(lines)), _DEEPEST)


def walk(pieces: Sequence[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        yield piece
        yield from walk(piece.children)


def _code_lines(lines: Sequence[str]) -> Iterator[tuple[int, int | None]]:
    """Number and indentation of each line of code. A line that cannot begin a statement has no indentation."""
    quote = ""
    for number, line in enumerate(lines):
        text = line.lstrip()
        if quote or (text and (not text.startswith(_COMMENT) or text.startswith("#include"))):
            yield number, None if quote or _CONTINUATION.match(text) else len(line) - len(text)
            if '"""' in line or "'''" in line:
                quote = _open_quote(line, quote)


def _open_quote(line: str, quote: str) -> str:
    """The triple quote that is still open at the end of the line."""
    position = 0
    while True:
        if quote:
            if (end := line.find(quote, position)) < 0:
                return quote
            position = end + 3
        if not (found := _QUOTES.search(line, position)):
            return ""
        quote, position = found[0] if found[0] in ('"""', "'''") else "", found.end()


def _pieces(lines: Sequence[str], code: Sequence[tuple[int, int | None]], depth: int) -> list[Piece]:
    level = min((indent for _, indent in code if indent is not None), default=0)
    heads = [index for index, (_, indent) in enumerate(code) if indent == level]
    pieces, start = [], None
    for index, following in zip(heads, [*heads[1:], len(code)], strict=False):
        head, text = code[index][0], lines[code[index][0]].strip()[:300]
        start = head if start is None else start
        if text.startswith("@") and following < len(code):
            continue
        kind, name = _classify(text)
        children = _pieces(lines, code[index + 1 : following], depth - 1) if kind == "class" and depth else []
        pieces.append(Piece(kind, name, start, head, code[following - 1][0] + 1, children))
        start = None
    return pieces


def _classify(text: str) -> tuple[Kind, str]:
    return next(((kind, found[1]) for kind, pattern in _KINDS if (found := pattern.match(text))), ("other", ""))
