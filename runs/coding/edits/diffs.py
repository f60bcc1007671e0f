"""Reads a unified diff as SEARCH and REPLACE edits. Models miscount, so a hunk's numbers are ignored."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from runs.coding.edits.forms import Block, Delete, Edit, EditError, Hunk, Replace, Reply
from runs.coding.edits.names import Exists
from runs.coding.edits.search import dividers

_NO_FILE = "/dev/null"
_GIT_HEADER = re.compile(r"diff --git (?:a/)?(.{1,1024}) (?:b/)?\1$")
_PREAMBLE = re.compile(r"diff -|index [0-9a-f]+\.\.|(?:new file mode 100644|deleted file mode \d+)$")
_BEYOND_TEXT = re.compile(r"(?:rename|copy) (?:from|to) |(?:old|new|new file) mode \d|GIT binary patch|Binary files ")
_OTHER_FORMS = "Send SEARCH and REPLACE, or the whole file."


def is_diff(body: Sequence[str], language: str) -> bool:
    opens = any(re.match(r"@@ -\d|diff --git ", line) for line in body[:3])
    return opens or language in ("diff", "patch") or [line[:4] for line in body[:2]] == ["--- ", "+++ "]


def names_files(body: Sequence[str], exists: Exists) -> bool:
    return any(new for _, new, _ in _sections(body, exists))


def edits_in_diffs(diffs: Sequence[tuple[str, list[str]]], reply: Reply, exists: Exists) -> list[Hunk | Delete]:
    """A diff is a quotation beside a handover or a mere request, and a summary of what another form holds."""
    sent = [edit for edit in reply.edits if not isinstance(edit, Block) or edit.named]
    if reply.handover or not diffs or (not sent and (reply.reads or reply.finds)):
        return []
    whole = {edit.path for edit in sent if not isinstance(edit, Replace)}
    guessed = {line.strip() for e in reply.edits if isinstance(e, Block) and not e.named for line in e.lines}
    edits: list[Hunk | Delete] = []
    for path, body in diffs:
        added = _marked(body, "+")
        is_summary = path in whole or (sent and not path) or (added and added <= guessed)
        if is_summary and not names_files(body, exists):
            continue
        found = list(_edits_in(body, path, exists))
        if path and not found:
            raise EditError(f"The diff for {path} marks no line with + or - in its first column.")
        edits += found
    return list(_not_yet_made(dict.fromkeys(edits), sent, whole, exists))


def _edits_in(body: Sequence[str], path: str, exists: Exists) -> Iterator[Hunk | Delete]:
    """`path` is for lines that no header names."""
    if any(_BEYOND_TEXT.match(line) and not _PREAMBLE.match(line) for line in body):
        raise EditError(f"A diff can change only the text of files. {_OTHER_FORMS}")
    for old, new, lines in _sections(body, exists):
        if new == _NO_FILE:
            yield Delete(old)
        elif not new:
            yield from _hunks(lines, path, creates=bool(path) and not exists(path))
        elif exists(old) and not exists(new):
            raise EditError(f"A diff cannot rename {old}. Send the whole of {new}, and DELETE: {old}")
        elif old == _NO_FILE:
            yield from list(_hunks(lines, new, creates=True)) or [Hunk(new, ())]
        else:
            yield from _hunks(lines, new, creates=bool(lines) and lines[0].startswith("@@ -0,0"))


def _not_yet_made(
    edits: Iterable[Hunk | Delete], sent: Sequence[Edit], whole: Collection[str], exists: Exists
) -> Iterator[Hunk | Delete]:
    """Those of a diff's edits that the reply's other forms leave to it."""
    full_paths = {edit.path.rpartition("/")[2]: edit.path for edit in sent}
    searched: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for other in sent:
        if isinstance(other, Replace):
            searched[other.path].update(map(str.strip, other.body))
    for edit in edits:
        path = edit.path if exists(edit.path) else full_paths.get(edit.path, edit.path)
        if path not in whole and not (isinstance(edit, Hunk) and _is_among(edit, searched[path] or searched[""])):
            yield edit


def _marked(lines: Sequence[str], mark: str) -> set[str]:
    return {line[1:].strip() for line in lines if line.startswith(mark)} - {""}


def as_replace(hunk: Hunk, known: Collection[str]) -> Replace:
    """Models may give unchanged lines no margin. The lines that are known to be in the file tell whether they did."""
    context = [line for line in hunk.lines if line.startswith(" ") and line.strip()]
    has_margin = sum(line[1:] in known for line in context) >= sum(line in known for line in context)
    marks = ("+", "-", " ") if has_margin else ("+", "-")
    old, new = (
        [line[1:] if line.startswith(marks) else line for line in hunk.lines if not line.startswith(other)]
        for other in "+-"
    )
    return Replace(hunk.path, [*old, "=======", *new], len(dividers(old)))


def _is_among(hunk: Hunk, searched: Counter[str]) -> bool:
    """Whether SEARCH blocks make the same change, or another to the same lines. A line that they keep counts twice."""
    removed = _marked(hunk.lines, "-")
    changed = removed | _marked(hunk.lines, "+")
    return {searched[line] for line in removed} == {1} or (bool(changed) and changed <= searched.keys())


def _sections(body: Sequence[str], exists: Exists) -> Iterator[tuple[str, str, list[str]]]:
    """The old name, the new name and the lines of each file. The names are empty where no header gives a file."""
    old, new, at, in_header = "", "", 0, False
    lines: list[str] = []
    while at < len(body):
        line = body[at]
        git, is_pair = _GIT_HEADER.match(line), _is_header(body, at, exists)
        # A prompt shows an undone attempt with a bare path above each file's hunks.
        is_path = "".join(body[at + 1 : at + 2]).startswith("@@ -") and bool(line) and exists(line)
        if git or is_path or (is_pair and not in_header):
            yield old, new, lines
            old = new = git[1] if git else line
            lines, in_header = [], True
        if is_pair:
            old, new = (_named(each, exists) for each in body[at : at + 2])
            if not (_NO_FILE in (old, new) or exists(old) or exists(new) or re.search("[./]", new)):
                old = new = ""  # such as "expected" and "actual"
            at, in_header = at + 1, False
        elif line.startswith("new file mode "):
            old = _NO_FILE
        elif line.startswith("deleted file mode ") and in_header:
            new = _NO_FILE
        elif not (is_path or _PREAMBLE.match(line)):
            lines.append(line)
            in_header = False
        at += 1
    yield old, new, lines


def _is_header(lines: Sequence[str], at: int, exists: Exists) -> bool:
    """A removed `-- comment` above an added `++ x` looks like one, but it names no file and no hunk follows it."""
    old, new, hunk = [*lines[at : at + 3], "", ""][:3]
    if not (old.startswith("--- ") and new.startswith("+++ ")):
        return False
    return not at or hunk.startswith("@@") or _NO_FILE in (old[4:], new[4:]) or exists(_named(new, exists))


def _named(header: str, exists: Exists) -> str:
    name = header[4:].partition("\t")[0].strip()
    return name if exists(name) else re.sub(r"^(?:[ab]|\.)/", "", name)


def _hunks(lines: Sequence[str], path: str, *, creates: bool) -> Iterator[Hunk]:
    starts = [at for at, line in enumerate(lines) if line.startswith("@@")]
    for start, end in pairwise([-1, *starts, len(lines)]):
        hunk = [line for line in lines[start + 1 : end] if not line.startswith("\\ ")]
        while hunk and not hunk[-1]:
            hunk.pop()
        if not any(line.startswith(("+", "-")) for line in hunk):
            continue
        if not (creates or any(line.removeprefix("-").strip() for line in hunk if not line.startswith("+"))):
            raise EditError(f"A hunk for {path or 'a file'} has no unchanged line to show its place. {_OTHER_FORMS}")
        yield Hunk(path, tuple(hunk))
