"""A patch changes something, and no more than can be checked."""

from collections.abc import Iterator

from runs.coding.checks.submission import Submission

MOST_FILES = 1000
MOST_MEGABYTES = 20


def wrong_size(submission: Submission) -> Iterator[str]:
    size = sum(len(change.after or b"") for change in submission.patch) / 1e6
    if len(submission.patch) > MOST_FILES:
        yield f"The patch touches {len(submission.patch)} files; the limit is {MOST_FILES}. Change fewer."
    elif size > MOST_MEGABYTES:
        yield f"The changed files hold {size:.1f} MB; the limit is {MOST_MEGABYTES} MB. Leave out generated files."
    elif not submission.changes:
        yield "The patch changes nothing. Send edits that change the files, or hand over with a reason."
