"""A run's events as sentences, for whoever follows it."""

from collections.abc import Callable
from typing import Any

from approvals.ledger.models import Event
from runs.models import Attempt
from runs.text import count


def _attempt(data: dict[str, Any]) -> str:
    phase = "" if data["phase"] == "main" else f"{data['phase']}: "
    return f"{phase}Attempt {data['attempt']}" + (f", candidate {data['candidate'] + 1}" if data["candidate"] else "")


def _judged(data: dict[str, Any]) -> str:
    label = Attempt.Outcome(data["outcome"]).label
    scored = data["outcome"] in (Attempt.Outcome.ACCEPTED, Attempt.Outcome.SCORE)
    return f"{_attempt(data)}: {label[0].lower()}{label[1:]}" + (f", score {data['score']}/10." if scored else ".")


def _of_plan(sentence: str) -> Callable[[dict[str, Any]], str]:
    return lambda data: "" if data["phase"] == "main" else sentence.format(**data)


DELIVERED = {
    "pull_request": "The pull request is open at {commit:.10}.",
    "draft": "A draft pull request is open.",
    "status": "",
    "comment": "The issue has been told.",
    "tag": "Tagged {commit:.10} as {target}.",
    "deploy": "Deployed {commit:.10}.",
    "rollback": "Rolled back to {commit:.10}.",
    "retire": "Removed the old version, {target}.",
}
SENTENCES: dict[str, Callable[[dict[str, Any]], str]] = {
    "run.preflight_passed": lambda data: (
        f"Tested {data['base'][:10]} in the {data['sandbox']} sandbox: "
        f"{count(data['passing'], 'test')} passing, {count(data['targets'], 'target')} to fix."
    ),
    "run.planned": lambda data: f"The planner made {count(data['phases'], 'phase')}.",
    "run.estimated": lambda data: f"Estimate: {count(data['tokens'], 'token')} for {count(data['phases'], 'phase')}.",
    "run.wave_started": lambda data: f"Wave {data['wave']} starts.",
    "attempt.started": lambda data: f"{_attempt(data)}: asking {data['model']}.",
    "pattern.shown": lambda data: f"Pattern {data['pattern']}, a lesson from earlier work, goes into the prompt.",
    "attempt.finished": _judged,
    "attempt.interrupted": lambda data: f"{_attempt(data)} was interrupted.",
    "phase.succeeded": _of_plan("{phase}: done."),
    "phase.failed": _of_plan("{phase}: failed ({reason})."),
    "phase.clashed": _of_plan("{phase}: clashed with another phase, and starts again on the new base."),
    "phases.blocked": lambda data: f"Blocked by that: {', '.join(data['phases'][:10])}.",
    "budget.warned": lambda data: f"80% of the {data['cap']} is used.",
    "run.verified": lambda data: f"Verified tree {data['tree'][:10]}.",
    "run.rebased": lambda data: f"The branch has moved to {data['base'][:10]}; testing again on it.",
    "run.sent_back": lambda data: "The result goes back to the builder.",
    "run.resumed": lambda data: "Resumed.",
    "approval.requested": lambda data: f"Request {data['request']} ({data['subject']}) waits for a person.",
    "approval.approved": lambda data: f"Request {data['request']} was approved.",
    "approval.rejected": lambda data: f"Request {data['request']} was rejected.",
    "approval.changes_requested": lambda data: f"Changes were requested on request {data['request']}.",
    "approval.carried": lambda data: "The change is the same, so its approval still holds.",
    "delivery.done": lambda data: DELIVERED.get(data["action"], "{target} is now at {commit:.10}.").format(**data),
    "delivery.switch": lambda data: f"{data['target']} is healthy, and gets the traffic.",
    "delivery.switch_back": lambda data: f"{data['target']} loses the traffic again.",
}


def narrate(event: Event) -> str:
    """Empty for an event that is not worth a line."""
    sentence = SENTENCES.get(event.kind)
    return sentence(event.data) if sentence else ""
