"""Putting a lesson into words without a model: the lines that changed, and why an attempt was refused."""

import difflib
import re
from collections.abc import Sequence

from runs.coding.proof.layout import is_test_path
from runs.coding.secrets import mask
from runs.learning.situation import Situation
from runs.models import Attempt

MOST_LINES, LINE_LENGTH, MOST_DEAD_ENDS, DIFF_READ = 8, 110, 2, 20_000
Outcome = Attempt.Outcome
# Neither a reply that could not be read nor a hand-over says anything about the code.
DEAD_ENDS = (Outcome.TESTS, Outcome.FAKED, Outcome.SCORE, Outcome.REVIEW, Outcome.REFUSED)
_HEADING = re.compile(r"FAILED |Hidden tests that fail")


def change(attempt: Attempt, since: Attempt | None = None) -> str:
    """The first lines that an attempt changed outside tests: against the base, or against an earlier attempt."""
    mine, theirs = _hunks(attempt), _hunks(since) if since else {}
    lines = []
    for path, hunk in mine.items():
        if path in theirs:
            old, new = ([line[1:] for line in side if line[0] != "-"] for side in (theirs[path], hunk))
            hunk = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        if changed := [line[:LINE_LENGTH] for line in hunk if line[0] in "+-" and line[1:].strip()]:
            lines += [f"{path}:", *changed]
    return "\n".join([*lines[:MOST_LINES], *["..."] * (len(lines) > MOST_LINES)])


def _hunks(attempt: Attempt) -> dict[str, list[str]]:
    text = mask(attempt.diff.text[:DIFF_READ]) if attempt.diff else ""
    hunks = {}
    for part in re.split(r"^diff --git .*\n", text, flags=re.MULTILINE):
        header, _, body = part.partition("\n@@")
        paths = re.findall(r'^[-+]{3} "?[ab]/(.*?)["\t]*$', header, re.MULTILINE)
        if paths and not is_test_path(paths[-1]):
            hunks[paths[-1]] = [line for line in body.split("\n")[1:] if line[:1] in ("+", "-", " ")]
    return hunks


def complaint(attempt: Attempt) -> str:
    """The most telling line of what the builder was told. The gate's own first line only names the kind."""
    lines = attempt.feedback.splitlines()[attempt.assessment is not None :]
    return next((line.strip()[:160] for line in lines if line.strip() and not _HEADING.match(line)), "")


def dead_ends(attempts: Sequence[Attempt]) -> str:
    found = dict.fromkeys(_dead_end(attempt) for attempt in attempts if attempt.outcome in DEAD_ENDS)
    return "\n".join(list(found)[-MOST_DEAD_ENDS:])


def _dead_end(attempt: Attempt) -> str:
    # A faked patch is never quoted, as a model copies what it is shown.
    added = [line[1:].strip() for line in change(attempt).splitlines() if line.startswith("+")]
    tried = f"`{'; '.join(added)[:LINE_LENGTH]}`: " if added and attempt.outcome != Outcome.FAKED else ""
    return f"- {tried}{attempt.get_outcome_display()}. {complaint(attempt)}".rstrip()


def lesson(situation: Situation, worked: str, failed: str) -> str:
    error = f"{situation.error_class}: {situation.signature[:100]}".rstrip(": ")
    parts = [f"It met {error}." if error else "It had a similar goal."]
    if worked:
        parts.append(f"This worked, in {worked}")
    if failed:
        parts.append(f"This did not work:\n{failed}")
    return "\n".join(parts)
