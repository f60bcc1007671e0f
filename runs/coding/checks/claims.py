"""The files that a reply says it changed are changed."""

from collections.abc import Iterator

from runs.coding.checks.submission import Submission


def unkept_claims(submission: Submission) -> Iterator[str]:
    for claimed in submission.claimed:
        # Prose often gives only the end of a path.
        ending = "/" + claimed.removeprefix("./")
        if not any(f"/{path}".endswith(ending) for path in submission.changes):
            yield f"Your reply says {claimed} was changed, but no edit changes it. Send the edit or drop the claim."
