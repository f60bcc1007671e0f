"""The short account of failures that a builder is given."""

import re
from collections.abc import Sequence

from runs.coding.proof.layout import hidden_matcher
from runs.coding.proof.outcomes import Outcomes, is_hidden, listed
from sandbox.testing.inside.autoplatform_probe.names import groups
from sandbox.testing.report import COMMAND, NOT_RUN, Failure, Report

MOST_DESCRIBED = 5
MOST_LINES = 14
MOST_FRAMES = 4
MESSAGE_LENGTH = 900


def account(report: Report, names: Sequence[str], hidden_tests: Sequence[str] = ()) -> str:
    """Why these tests have not passed. Of hidden tests it gives the number alone."""
    hidden, outcomes = hidden_matcher(hidden_tests), Outcomes(report)
    # What a command prints cannot be told apart by test.
    unsafe = bool(hidden_tests) and not report.concealed
    causes: dict[str, list[str]] = {}
    secret = set()
    for test in dict.fromkeys(test for name in names for test in _to_blame(outcomes, name)):
        case = report.cases.get(test)
        failure = case.failure if case and case.outcome == "failed" else None
        if is_hidden(test, case, hidden) or (failure and any(hidden(frame.path) for frame in failure.frames)):
            secret.add(test)
        elif unsafe and test == COMMAND:
            causes.setdefault("It fails. Its output is withheld, as it may show hidden tests.", []).append(test)
        elif failure:
            causes.setdefault(_described(failure), []).append(test)
        else:
            causes.setdefault("Skipped, which is not a pass." if case else "No longer run at all.", []).append(test)
    parts = [f"FAILED {listed(tests, 3)}\n{cause}" for cause, tests in list(causes.items())[:MOST_DESCRIBED]]
    if others := [test for tests in list(causes.values())[MOST_DESCRIBED:] for test in tests]:
        parts.append(f"Also failing: {listed(others, 10)}")
    if secret:
        parts.append(hidden_note(len(secret)))
    return "\n\n".join(parts)


def hidden_note(count: int) -> str:
    return f"Hidden tests that fail: {count}. They cannot be shown; solve the goal in general, not for the given cases."


def _to_blame(outcomes: Outcomes, name: str) -> list[str]:
    """The cases that explain why a test or a group has not passed, the most telling first."""
    if outcomes.passed(name):
        return []
    cases = outcomes.report.cases
    inside = [name] if name in cases else outcomes.members(name) or outcomes.find(name)
    failed = [test for test in inside if cases[test].outcome == "failed"]
    if not inside:
        around = [*sorted(groups(name, name.partition("::")[0])), COMMAND]
        failed = [group for group in around if group in cases and cases[group].outcome == "failed"]
    if all((failure := cases[test].failure) and failure.exception == NOT_RUN for test in failed):
        # What ended the run, or kept a file from being loaded, may go by another name.
        failed = outcomes.obstacles[:MOST_DESCRIBED] + failed
    return failed or inside or [name]


def _described(failure: Failure) -> str:
    # Without addresses, the same failure reads the same each time.
    text = re.sub(r" at 0x[0-9a-f]+|Use -v to get more diff", "", failure.message)
    lines = [line[:300] for line in text.splitlines() if line.strip()]
    if len(lines) > MOST_LINES:
        lines = [*lines[: MOST_LINES // 2], "...", *lines[-MOST_LINES // 2 :]]
    message = "\n".join(lines)
    if len(message) > MESSAGE_LENGTH:
        message = f"{message[: MESSAGE_LENGTH // 2]} ... {message[-MESSAGE_LENGTH // 2 :]}"
    headline = message if failure.exception in message else f"{failure.exception}: {message}".rstrip(": ")
    frames = failure.frames[:1] + failure.frames[1:][1 - MOST_FRAMES :]
    return "\n".join([*(f"  {frame.path}:{frame.line}: {frame.source}" for frame in frames), headline])
