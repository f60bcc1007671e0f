"""What a source file offers: itself, and its public functions and classes."""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from runs.coding.context.outline import Piece, outline
from runs.coding.proof.layout import is_test_path
from runs.coding.secrets import mask
from runs.text import storable
from sandbox.git.objects import Objects
from sandbox.git.tree import EXECUTABLE, FILE, Tree

# A larger file was written by a program.
LARGEST_FILE, SUMMARY_LENGTH = 400_000, 160
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|c|cc|cpp)\Z")
_NOT_OURS = re.compile(r"(^|/)(node_modules|_?vendor|third_party|site-packages|migrations|dist|\.[^/]+)/|\.min\.js\Z")
_PUBLIC = {
    r"\.[cm]?[jt]sx?\Z": r"export |(async )?function|class ",
    r"\.go\Z": r"(func|type) [A-Z]",
    r"\.rs\Z": r"pub ",
    r"\.(c|cc|cpp)\Z": r"(?!static )",
    "": r"(?!private )",
}
_DOCSTRING = re.compile(r"""\s*[ru]?("{3}|'{3})\s*(.*?)(?:\1|$)""", re.MULTILINE)
_COMMENT = ("#", "//", "/*", "*")


class Definition(NamedTuple):
    kind: str
    name: str
    signature: str
    summary: str
    digest: str


def is_source(path: str) -> bool:
    fits = len(path) <= 500 and path.isprintable()
    return fits and bool(_SOURCE.search(path)) and not _NOT_OURS.search(path) and not is_test_path(path)


def definitions(tree: Tree, path: str) -> Sequence[Definition]:
    entry = tree.entry(path)
    return _of_blob(tree.objects, path, entry.id) if entry and entry.mode in (FILE, EXECUTABLE) else ()


@lru_cache(maxsize=256)
def _of_blob(objects: Objects, path: str, blob: str) -> Sequence[Definition]:
    content = objects.read(blob)
    if len(content) > LARGEST_FILE or not content.strip():
        return ()
    # Masked as a whole, as a secret may be known only by the lines around it.
    lines = storable(mask(content.decode("utf-8-sig", errors="replace"))).splitlines()
    public = next(re.compile(head) for suffix, head in _PUBLIC.items() if re.search(suffix, path))
    found = {
        (piece.kind, piece.name): _definition(lines, piece)
        for piece in outline(lines)
        if piece.is_definition and piece.name[0] != "_" and len(piece.name) <= 200
        if public.match(lines[piece.head].lstrip())
    }
    name = ".".join(PurePosixPath(path).with_suffix("").parts).removeprefix("src.").removesuffix(".__init__")
    opening = [line for line in lines[:40] if not line.startswith("#")]
    summary = _docstring(opening) or ", ".join(name for _, name in found)[:SUMMARY_LENGTH]
    return [Definition("module", name[-200:], "", summary, blob), *found.values()]


def _definition(lines: Sequence[str], piece: Piece) -> Definition:
    head, end = "", piece.head
    while end < min(piece.stop, piece.head + 30) and (not head or head.count("(") > head.count(")")):
        head, end = f"{head} {lines[end].partition('  #')[0].strip()[:300]}", end + 1
    signature = re.sub(r"(?<=\() |,? (?=\))", "", head.strip()).rstrip(" :{")[:200]
    summary = _docstring(lines[end : min(piece.stop, end + 3)]) or _comment_above(lines, piece.start)
    digest = hashlib.sha256("\n".join(lines[piece.start : piece.stop]).encode()).hexdigest()[:40]
    return Definition(piece.kind, piece.name, signature, summary, digest)


def _docstring(lines: Sequence[str]) -> str:
    found = _DOCSTRING.match("\n".join(lines))
    return found[2].strip()[:SUMMARY_LENGTH] if found else ""


def _comment_above(lines: Sequence[str], start: int) -> str:
    first = start
    while first and lines[first - 1].lstrip().startswith(_COMMENT):
        first -= 1
    return next(filter(None, (line.strip("#/* \t") for line in lines[first:start])), "")[:SUMMARY_LENGTH]
