"""A path stays inside the repository, and its new names can be checked out on any system."""

import re
from collections import Counter
from collections.abc import Iterator

from runs.coding.checks.submission import Submission
from sandbox.git.tree import check_path

LONGEST_PATH = 1024
DEEPEST_PATH = 64

# Control characters, bytes that are not text, and marks that reorder or break what a person sees.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def unfit_names(submission: Submission) -> Iterator[str]:
    for path, count in Counter(change.path for change in submission.patch).items():
        if problem := "stands in the patch twice. Send it once" if count > 1 else _problem(submission, path):
            yield f"The path {path[:200]!r} {problem}."


def is_reserved(name: str) -> bool:
    """Whatever some file system takes for `.git`, or for no name at all."""
    try:
        check_path(name)
    except ValueError:
        return name not in ("", ".", "..")
    return False


def _problem(submission: Submission, path: str) -> str:
    names = path.split("/")
    if len(path) > LONGEST_PATH or len(names) > DEEPEST_PATH:
        return f"is longer than {LONGEST_PATH} characters or deeper than {DEEPEST_PATH} folders. Shorten it"
    if any(map(is_reserved, names)):
        return "is inside git's own folder, or has a name that git cannot store. Choose another"
    if path in submission.base:
        return ""
    if ".." in names or re.match(r"/|~/|[A-Za-z]:[/\\]", path):
        return "leaves the repository. Give paths from its root, without `..`"
    if "" in names or "." in names:
        return "has an empty or `.` part. Write it as folder/name"
    new = (name for depth, name in enumerate(names, 1) if not submission.base.entry("/".join(names[:depth])))
    return next(filter(None, map(_name_problem, new)), "")


def _name_problem(name: str) -> str:
    from pathvalidate import is_valid_filename

    if _UNPRINTABLE.search(name):
        return "holds a control character. Use a printable name"
    if "\\" in name:
        return "holds a backslash. Separate folders with /"
    if len(name.encode()) > 255:
        return "has a name of more than 255 bytes. Shorten it"
    if not is_valid_filename(name, platform="windows", additional_reserved_names=("CONIN$", "CONOUT$")):
        return (
            "cannot exist on Windows, which reserves names such as NUL, CON, AUX and COM1 (with any extension), "
            'the characters <>:"|?* and a dot or space at the end. Choose another name'
        )
    return ""
