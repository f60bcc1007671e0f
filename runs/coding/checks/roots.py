"""A model that loses track of the working folder writes app/app/views.py for app/views.py."""

from collections.abc import Iterator

from runs.coding.checks.submission import Submission

# Beside one of these, a package named after its project's folder is the usual layout.
_PROJECT_FILES = {"manage.py", "pyproject.toml", "setup.py", "setup.cfg", "package.json", "scrapy.cfg"}


def doubled_roots(submission: Submission) -> Iterator[str]:
    for file in submission.written:
        if file.is_new and not file.is_fixture and (meant := _meant(submission, file.path)):
            yield f"{file.path} repeats a folder. Paths start at the repository's root: did you mean {meant}?"


def _meant(submission: Submission, path: str) -> str:
    names = path.split("/")
    repeats = [(0, length) for length in range(1, len(names))] + [(start, 1) for start in range(1, len(names))]
    for start, length in repeats:
        middle, end = start + length, start + 2 * length
        if end >= len(names) or names[start:middle] != names[middle:end]:
            continue
        single = "/".join(names[:middle] + names[end:])
        is_layout = submission.base.entry("/".join(names[:end])) or (
            _PROJECT_FILES & submission.children("/".join(names[:middle])).keys()
        )
        # Further down, as in com/shop/shop/, only an existing twin shows that it is a slip.
        if not is_layout and (start == 0 or (submission.mode(single) and names[-1] != "__init__.py")):
            return single
    return ""
