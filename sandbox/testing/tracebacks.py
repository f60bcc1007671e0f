"""Failures that arrive as text: a crashed command's output, a stack dump, a JUnit message."""

import re

from sandbox.git.tree import Tree
from sandbox.testing.report import Failure, Frame

TAIL = 2000
MOST_FRAMES = 10
_PLACE = re.compile(
    r'File "(?P<file>[^"\n]+)", line (?P<number>\d{1,9})(?:,? in (?P<function>\S+))?'
    r"|(?<![^\s(\"'])(?:file://)?(?P<path>[^\s:()\"']{1,500}):(?P<line>\d{1,9})"
)
_EXCEPTION = re.compile(r"^(?:E +)?(?:\w+\.)*(\w*(?:Error|Exception))\b", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def failure_in(text: str, tree: Tree) -> Failure:
    text = _COLOUR.sub("", text[-20 * TAIL :]).strip()
    exceptions = _EXCEPTION.findall(text)
    message = text if len(text) <= TAIL else f"{text[: TAIL // 4]}\n...\n{text[-TAIL * 3 // 4 :]}"
    # Python lists the innermost frame last, JavaScript and Java first.
    frames = frames_in(text, tree, innermost_first=bool(re.search(r"^[ \t]+at ", text, re.MULTILINE)))
    return Failure(exception=exceptions[-1] if exceptions else "", message=message, frames=frames)


def frames_in(text: str, tree: Tree, *, innermost_first: bool) -> list[Frame]:
    """The places in the project that a text names by a relative path, outermost first."""
    places: dict[tuple[str, int], str] = {}
    for found in _PLACE.finditer(text):
        path = (found["file"] or found["path"]).removeprefix("./")
        if path in tree:
            places.setdefault((path, int(found["number"] or found["line"])), found["function"] or "")
    ordered = list(reversed(places) if innermost_first else places)[-MOST_FRAMES:]
    return [
        Frame(path=path, line=line, function=places[path, line], source=_source(tree, path, line))
        for path, line in ordered
    ]


def _source(tree: Tree, path: str, line: int) -> str:
    lines = (tree.read(path) or b"").splitlines()[max(line - 1, 0) : line]
    return b"".join(lines).decode(errors="replace").strip()[:200]
