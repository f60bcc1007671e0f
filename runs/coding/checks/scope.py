"""A patch keeps to the paths that it was given."""

from collections.abc import Iterator

from pathspec import GitIgnoreSpec

from runs.coding.checks.submission import Submission
from runs.coding.proof.layout import hidden_matcher


def out_of_scope(submission: Submission) -> Iterator[str]:
    allowed = GitIgnoreSpec.from_lines(submission.allowed_paths)
    is_hidden = hidden_matcher(submission.hidden_tests)
    # Unchanged files count too, or the answer would confirm a guess at a hidden test's text.
    for change in submission.patch:
        if is_hidden(change.path):
            yield f"{change.path} is reserved for hidden tests. Leave it alone, and put new tests in another file."
        elif change.path in submission.changes and submission.allowed_paths and not allowed.match_file(change.path):
            yield f"{change.path} is outside the paths that you may change: {', '.join(submission.allowed_paths)}."
