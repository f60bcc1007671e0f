"""Reads a unified diff as SEARCH and REPLACE edits. Models miscount, so a hunk's numbers are ignored."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from runs.coding.edits.forms import Delete, Edit, EditError, Replace
from runs.coding.edits.names import Exists

_NO_FILE = "/dev/null"
_PREAMBLE = re.compile(r"diff -|index [0-9a-f]+\.\.|(?:new file mode 100644|deleted file mode \d+)$")
_BEYOND_TEXT = re.compile(r"(?:rename|copy) (?:from|to) |(?:old|new|new file) mode \d|GIT binary patch|Binary files ")
_OTHER_FORMS = "Send SEARCH and REPLACE, or the whole file."


def is_diff(body: Sequence[str], language: str) -> bool:
    return language in ("diff", "patch") or any(re.match(r"@@ -\d|diff --git ", line) for line in body[:3])


def edits_in_diff(body: Sequence[str], path: str, exists: Exists) -> Iterator[Edit]:
    """`path` is for lines that no header names."""
    lines = [line for line in body if not _PREAMBLE.match(line)]
    if any(map(_BEYOND_TEXT.match, lines)):
        raise EditError(f"A diff can change only the text of files. {_OTHER_FORMS}")
    headers = [at for at in range(len(lines)) if _is_header(lines, at)]
    yield from _hunks(lines[: min(headers, default=len(lines))], path, creates=bool(path) and not exists(path))
    for at, end in pairwise([*headers, len(lines)]):
        old, new = (_named(line, exists) for line in lines[at : at + 2])
        if new == _NO_FILE:
            yield Delete(old)
        elif exists(old) and not exists(new):
            raise EditError(f"A diff cannot rename {old}. Send the whole of {new}, and DELETE: {old}")
        else:
            yield from _hunks(lines[at + 2 : end], new, creates=not exists(new))


def _is_header(lines: Sequence[str], at: int) -> bool:
    """A removed `-- comment` above an added `++ x` looks like one, but no hunk follows it."""
    old, new, hunk = [*lines[at : at + 3], "", ""][:3]
    return old.startswith("--- ") and new.startswith("+++ ") and (not at or hunk.startswith("@@"))


def _named(header: str, exists: Exists) -> str:
    name = header[4:].partition("\t")[0].strip()
    return name if exists(name) else re.sub(r"^(?:[ab]|\.)/", "", name)


def _hunks(lines: Sequence[str], path: str, *, creates: bool) -> Iterator[Replace]:
    starts = [at for at, line in enumerate(lines) if line.startswith("@@")]
    for start, end in pairwise([-1, *starts, len(lines)]):
        hunk = [line for line in lines[start + 1 : end] if not line.startswith("\\ ")]
        while hunk and not hunk[-1]:
            hunk.pop()
        old, new = ([_unmarked(line) for line in hunk if not line.startswith(other)] for other in "+-")
        if old == new:
            continue
        if not (creates or "".join(old).strip()):
            raise EditError(f"A hunk for {path or 'a file'} has no unchanged line to show its place. {_OTHER_FORMS}")
        yield Replace(path, [*old, "=======", *new])


def _unmarked(line: str) -> str:
    return line[1:] if line.startswith(("+", "-", " ")) else line
