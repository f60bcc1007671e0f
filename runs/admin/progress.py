"""What a run's page shows: how far it is, what was tried, and what that cost."""

from collections import Counter
from typing import Any

from django.db.models import Count, F, Sum

from approvals.errors import Conflict
from approvals.ledger.models import Event
from approvals.models import ApprovalRequest
from runs.admin.graph import Node, lay_out
from runs.admin.text import url_of
from runs.delivery.repository import RepositoryError
from runs.models import Attempt, ModelCall, Phase, Run
from runs.narration import narrate
from runs.work import mirrors
from sandbox.git.command import GitError

MOST_ATTEMPTS, MOST_EVENTS, MOST_LISTED, MOST_STEPS = 30, 60, 10, 8


def progress_of(run: Run) -> dict[str, Any]:
    phases = list(run.phases.order_by("id"))
    attempts = Attempt.objects.filter(phase__run=run).select_related("phase").defer("assessment")
    latest = list(attempts.order_by("-id")[: MOST_ATTEMPTS + 1])
    requests = list(ApprovalRequest.objects.filter(run=run.id).defer("details").prefetch_related("decisions"))
    events = Event.objects.filter(run=run.id).order_by("-id")[:MOST_EVENTS]
    context = {
        "at_work": [row for row in (run, *phases) if row.activity or row.live_log][:MOST_LISTED],
        "steps": agent_steps(run),
        "attempts": latest[:MOST_ATTEMPTS][::-1],
        "earlier_attempts": len(latest) > MOST_ATTEMPTS,
        "requests": requests,
        "open_request": next((each for each in requests if each.state == "pending"), None),
        "deliveries": run.deliveries.order_by("id"),
        "story": [(event, sentence) for event in events if (sentence := narrate(event))][:MOST_LISTED],
        "assessment": run.assessment,
        "costs": costs_of(run),
    }
    return context | (_plan(run, phases) if len(phases) > 1 else {})


def _plan(run: Run, phases: list[Phase]) -> dict[str, Any]:
    nodes = [Node(phase.key, phase.spec_values.get("depends_on", []), phase.state, url_of(phase)) for phase in phases]
    return {
        "graph": lay_out(nodes, run.estimate["critical_path"] if run.estimate else []),
        "tally": Counter(phase.state for phase in phases).most_common(),
        "failed_phases": [phase for phase in phases if phase.state == Phase.State.FAILED][:MOST_LISTED],
        "dearest": sorted((phase for phase in phases if phase.tokens), key=lambda phase: -phase.tokens)[:MOST_LISTED],
    }


def agent_steps(run: Run) -> list[ModelCall]:
    """The latest exchanges of the outside agents that are at work."""
    calls = run.calls.filter(role=ModelCall.Role.AGENT, attempt__outcome=Attempt.Outcome.RUNNING)
    return list(calls.select_related("reply").order_by("-id")[:MOST_STEPS])[::-1]


def costs_of(run: Run) -> list[Any]:
    tokens = Sum(F("prompt_tokens") + F("completion_tokens"))
    groups = run.calls.values("role", "model").annotate(calls=Count("id"), used=tokens, spent=Sum("cost"))
    return list(groups.order_by("role", "model"))


def whole_diff(run: Run) -> str:
    """All that the run has changed so far."""
    try:
        repository = mirrors.repository_of(run.project)
        base, head = (mirrors.tree_of(run, repository, commit) for commit in (run.base, run.head))
        return head.diff_since(base)
    except (RepositoryError, GitError) as error:
        raise Conflict(f"{error} Each attempt's page still has its own diff.") from None


def has_changes(run: Run) -> bool:
    return bool(run.base and run.head) and run.head != run.base
