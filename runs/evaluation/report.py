"""The attempt timeline as a chart: in characters for the terminal, and as a page that needs no network."""

from collections.abc import Mapping
from typing import Any

from django.template.loader import render_to_string

from runs.evaluation.results import Result, Summary
from runs.models import Attempt

# The mark and the colour of each outcome.
MARKS = {
    "accepted": ("+", "#15803d"),
    "tests": ("x", "#b45309"),
    "faked": ("F", "#b91c1c"),
    "score": ("s", "#1d4ed8"),
    "review": ("a", "#0e7490"),
    "refused": ("r", "#7e22ce"),
    "unusable": ("?", "#57534e"),
    "handed_over": ("h", "#be185d"),
}


def verdict(result: Result) -> str:
    return f"solved at attempt {result.solved_at}" if result.solved else f"not solved ({result.reason})"


def marks(result: Result) -> str:
    return " ".join(MARKS[step.outcome][0] for step in result.attempts)


def legend(results: Mapping[str, Result]) -> list[tuple[str, str, str]]:
    seen = {step.outcome for result in results.values() for step in result.attempts}
    return [(*MARKS[outcome], Attempt.Outcome(outcome).label) for outcome in MARKS if outcome in seen]


def page(settings: Mapping[str, Any], results: Mapping[str, Result], summary: Summary) -> str:
    longest = max(sum(step.seconds for step in result.attempts) for result in results.values()) or 1
    rows = [
        {
            "name": name,
            "result": result,
            "verdict": verdict(result),
            "steps": [(step, *MARKS[step.outcome], f"{100 * step.seconds / longest:.2f}") for step in result.attempts],
        }
        for name, result in results.items()
    ]
    within = [(count, f"{100 * count / summary.tasks:.2f}") for count in summary.solved_within]
    context = {"settings": settings, "summary": summary, "within": within, "rows": rows, "legend": legend(results)}
    return render_to_string("evaluation.html", context | {"longest": longest})
