"""The home page: what needs me, what is running, and what it cost."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from django.db.models import Count
from django.http import HttpRequest
from django.utils import timezone

from approvals.roles import Role, may
from runs.admin.approvals import MOST_PENDING, pending
from runs.admin.base import actor_of, within_reach
from runs.models import Attempt, Project, Run, WorkerHost

DAYS = 14
# The figures rest on at most this many runs, and say so, so that the page costs the same however much has been done.
MOST_RUNS = 500
MOST_LISTED, MOST_BARS = 8, 30
ENDS = (Run.State.SUCCEEDED, Run.State.FAILED, Run.State.CANCELLED)
NO_ERROR = (Attempt.Outcome.RUNNING, Attempt.Outcome.ACCEPTED)


def dashboard(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    actor, (mine, theirs) = actor_of(request), pending(request)
    runs = within_reach(request, Run.objects.order_by("-id"), "project__name")
    shown = runs.select_related("project").defer("assessment", "live_log", "targets")
    # Found by their state first, or SQLite looks through all the runs of a limited user's projects.
    live = shown.filter(pk__in=Run.objects.filter(state__in=Run.LIVE).values("pk"))
    today = timezone.now().date()
    days = [today - timedelta(back) for back in reversed(range(DAYS))]
    latest = runs.values_list("id", "state", "tokens", "cost", "created_at", "fingerprint", named=True)[:MOST_RUNS]
    recent = [run for run in latest if run.created_at.date() >= days[0]]
    return context | {
        "title": "Home",
        "live": True,
        "mine": mine,
        "theirs": theirs[:MOST_LISTED],
        "more_pending": len(mine) + len(theirs) == MOST_PENDING or len(theirs) > MOST_LISTED,
        "held": live.filter(state=Run.State.WAITING).exclude(reason__endswith="_approval")[:MOST_LISTED],
        "running": list(live.filter(state__in=Run.ACTIVE)[:MOST_LISTED]),
        "finished": shown.filter(pk__in=[run.id for run in latest if run.state in ENDS][:MOST_LISTED]),
        "has_projects": within_reach(request, Project.objects.all(), "name").exists(),
        "has_workers": WorkerHost.alive().exists(),
        "is_admin": may(actor, Role.ADMIN),
        "submits": may(actor, Role.SUBMITTER),
        "period": f"The latest {MOST_RUNS} runs" if len(recent) == MOST_RUNS else f"The last {DAYS} days",
        **_figures([run for run in recent if not run.fingerprint.startswith(Run.ROLLBACK)], days),
    }


def _figures(runs: Sequence[Any], days: Sequence[date]) -> dict[str, Any]:
    ends = Counter((run.created_at.date(), run.state) for run in runs)
    outcomes = [(day, [(state, ends[day, state]) for state in ENDS if ends[day, state]]) for day in days]
    failures = Attempt.objects.filter(phase__run__in=[run.id for run in runs]).exclude(outcome__in=NO_ERROR)
    errors = Counter[str]()
    for outcome, exception, number in failures.values_list("outcome", "error_class").annotate(Count("id")):
        named = outcome == Attempt.Outcome.TESTS and exception
        errors[exception if named else str(Attempt.Outcome(outcome).label)] += number
    return {
        "total": len(runs),
        "ended": sum(run.state in ENDS for run in runs),
        "succeeded": sum(run.state == Run.State.SUCCEEDED for run in runs),
        "tokens": sum(run.tokens for run in runs),
        "cost": sum(run.cost for run in runs),
        "outcomes": outcomes,
        "busiest": max(sum(number for _, number in parts) for _, parts in outcomes),
        "bars": runs[:MOST_BARS][::-1],
        "tallest": max((run.tokens for run in runs[:MOST_BARS]), default=0),
        "errors": errors.most_common(5),
    }
