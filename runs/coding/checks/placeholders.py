"""No note such as "rest unchanged" stands where the file's content should be."""

import ast
import re
from collections.abc import Iterator

from runs.coding.checks.source import ChangedFile
from runs.coding.checks.submission import Submission

_THING = r"(?:code|file|class(?:es)?|functions?|methods?|module|implementation|imports|contents?|tests|logic|lines)"
_SAME = r"(?:unchanged|the\ same|as\ before|as\ is|as\ above|omitted|here)"
_NOTE = re.compile(
    rf"""(?:keep\ |leave\ )?(?:the\ |all\ )?
        (?:(?:rest|remainder)(?:\ of(?:\ [\w.()]+){{1,4}}?)?|everything\ else
          |(?:existing|previous|original|remaining|other|unchanged|your)(?:\ \w+)?\ {_THING})
        (?P<same>(?:\ (?:is|are|remains?|stays?|goes|go|left|kept))?\ {_SAME})?(?:\ (?:below|above|as\ before))?
        |(?P<plain>(?:{_THING}\ )?(?:unchanged|same\ as\ before)|no\ changes(?:\ (?:here|below|above))?)
        |(?P<cut>(?:\w+\ ){{0,4}}(?:omitted|truncated|elided)\ for\ brevity|(?:implementation|code)\ goes\ here)""",
    re.IGNORECASE | re.VERBOSE,
)
_ELLIPSIS = re.compile(r"\.\.\.|…")
_DECORATION = " \t#/*<>!-;%(){}[].…:"
_PROSE = (".md", ".rst", ".txt", ".adoc")


def placeholders(submission: Submission) -> Iterator[str]:
    for file in submission.written:
        lost = file.removed.total() - file.added.total()
        # Examples in a manual leave things out on purpose.
        if file.is_fixture or (file.suffix in _PROSE and lost <= 0):
            continue
        if notes := {line for line in file.added if len(line) < 160 and _is_placeholder(file, line, lost)}:
            quoted = _lines_in_strings(file)
            for number, line in enumerate(map(str.strip, file.after.lines), 1):
                if line in notes and number not in quoted:
                    yield (
                        f"{file.path}:{number} has the placeholder {line!r} where content should be. "
                        "Write the content out, or send a SEARCH/REPLACE edit of only the lines that change."
                    )


def _is_placeholder(file: ChangedFile, line: str, lost: int) -> bool:
    words, dots = line.strip(_DECORATION), bool(_ELLIPSIS.search(line))
    if not words:
        return dots and lost > max(5, file.before.tally.total() / 2)
    note = _NOTE.fullmatch(words.removeprefix("TODO: "))
    if not note or line[0] not in _DECORATION:
        return False
    # "# Other methods" is a heading and "# unchanged" a remark, unless dots or lost lines say otherwise.
    says_rest = lost > 0 and bool(note["plain"] or "rest" in words.lower())
    return (
        dots
        or says_rest
        or bool(note["cut"] or (note["same"] and (lost > 0 or re.search(f"(?i)rest|{_THING}", words))))
    )


def _lines_in_strings(file: ChangedFile) -> set[int]:
    nodes = ast.walk(file.after.module) if file.after.is_python else ()
    strings = (node for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr))
    return {number for node in strings for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)}
