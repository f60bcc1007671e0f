"""No link leads out of the repository, and nothing is written through a link or into a submodule."""

import os
from collections.abc import Iterator
from pathlib import PurePosixPath

from runs.coding.checks.names import LONGEST_PATH, is_reserved
from runs.coding.checks.submission import Submission
from sandbox.git.tree import LINK, SUBMODULE, Change

MOST_HOPS = 40


def unsafe_links(submission: Submission) -> Iterator[str]:
    for change in submission.changes.values():
        if problem := _way_in(submission, change) or _link(submission, change):
            yield f"{change.path} {problem}"


def _way_in(submission: Submission, change: Change) -> str:
    for step in map(str, [change.path, *PurePosixPath(change.path).parents]):
        entry, edit = submission.base.entry(step), submission.changes.get(step)
        if change.mode == SUBMODULE or (entry and entry.mode == SUBMODULE):
            return f"belongs to the submodule {step}, which is another repository. Leave it alone, or hand over."
        is_link = edit.mode == LINK and edit.after is not None if edit else entry and entry.mode == LINK
        if is_link and step != change.path:
            return f"would be written through the link {step}. Use the file's real path."
    return ""


def _link(submission: Submission, change: Change) -> str:
    if change.after is None:
        return ""
    entry = submission.base.entry(change.path)
    is_target = 0 < len(change.after) <= LONGEST_PATH and os.fsdecode(change.after).isprintable()
    if entry and entry.mode == LINK and not (change.mode == LINK and is_target):
        return f"is a link to {os.fsdecode(change.before or b'')!r}. Edit that file instead."
    if change.mode == LINK and not (is_target and _stays_inside(submission, change.path)):
        return "is a link that leaves the repository, enters .git or never ends. Link to a file by a relative path."
    return ""


def _stays_inside(submission: Submission, path: str) -> bool:
    """Follows links as the kernel would: `..` after a link climbs from the link's target."""
    reached: list[str] = []
    ahead, hops = path.split("/")[::-1], 0
    while ahead:
        name = ahead.pop()
        here = "/".join([*reached, name])
        if is_reserved(name) or (name == ".." and not reached):
            return False
        if name == "..":
            reached.pop()
        elif submission.mode(here) == LINK:
            target, hops = os.fsdecode(submission.read(here) or b""), hops + 1
            if target.startswith("/") or "\\" in target or target[1:2] == ":" or hops > MOST_HOPS:
                return False
            ahead += target.split("/")[::-1]
        elif name not in ("", "."):
            reached.append(name)
    return True
