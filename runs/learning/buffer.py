"""The replay buffer: choosing trajectories, their success rates, and their export."""

import json
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import django_filters as filters
from django import forms
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from approvals.ledger.actors import Actor
from approvals.ledger.append import record
from runs.delivery.repository import RepositoryError
from runs.learning.screening import WITHHELD, screen_for
from runs.models import Attempt, Encounter, ModelCall, Trajectory

Screen = Callable[[str], str]
MEDIA_TYPE = "application/x-ndjson"
FORMS = ("steps", "chat")
GROUPS = {
    "model": "attempts__model",
    "project": "run__project__name",
    "error_class": "encounters__situation__error_class",
}
MOST_GROUPS, LARGEST_SAMPLE, MOST_RATED = 50, 10_000, 10_000
_SUCCEEDED = Q(outcome="succeeded")


class _WholeNumber(filters.NumberFilter):  # type: ignore[misc]
    field_class = forms.IntegerField


def _with_model(rows: QuerySet[Trajectory], name: str, model: str) -> QuerySet[Trajectory]:
    return rows.filter(Exists(Attempt.objects.filter(phase=OuterRef("pk"), model=model)))


def _with_error(rows: QuerySet[Trajectory], name: str, error: str) -> QuerySet[Trajectory]:
    return rows.filter(Exists(Encounter.objects.filter(phase=OuterRef("pk"), situation__error_class=error)))


def _sampled(rows: QuerySet[Trajectory], name: str, size: int) -> QuerySet[Trajectory]:
    """The same rows give the same sample, so that its pages and its export agree."""
    ids = list(rows.order_by("pk").values_list("pk", flat=True))
    return rows.filter(pk__in=random.Random(size).sample(ids, min(size, len(ids))))


class Choice(filters.FilterSet):  # type: ignore[misc]
    """The filters of the admin, the API and the command. They apply in this order."""

    project = filters.CharFilter("run__project__name")
    run = filters.CharFilter("run_id", label="Run")
    outcome = filters.ChoiceFilter(label="Outcome", choices=[(name, name.title()) for name in Trajectory.OUTCOMES])
    model = filters.CharFilter(label="Model", method=_with_model)
    error_class = filters.CharFilter(label="Error class", method=_with_error)
    sample = _WholeNumber(label="Random sample of", method=_sampled, min_value=1, max_value=LARGEST_SAMPLE)


class Rate(NamedTuple):
    name: str
    trajectories: int
    succeeded: int


def success_rates(rows: QuerySet[Trajectory]) -> dict[str, list[Rate]]:
    """Of the latest. Each counts once under each model that worked on it, and each class of error that it faced."""
    if too_old := rows.order_by("-pk").values_list("pk", flat=True)[MOST_RATED:].first():
        rows = rows.filter(pk__gt=too_old)
    counts = {"all": Count("pk", distinct=True), "won": Count("pk", filter=_SUCCEEDED, distinct=True)}
    return {
        group: [
            Rate(name or "none", total, won)
            for name, total, won in rows.values_list(lookup).annotate(**counts).order_by(F("all").desc())[:MOST_GROUPS]
        ]
        for group, lookup in GROUPS.items()
    }


def export(actor: Actor, rows: QuerySet[Trajectory], form: str) -> Iterator[bytes]:
    """JSON Lines: each trajectory with its steps, or each accepted exchange as a chat to fine-tune on."""
    record("list.exported", actor, list="trajectories")
    return _lines(rows, form)


def _lines(rows: QuerySet[Trajectory], form: str) -> Iterator[bytes]:
    rows = rows.filter(_SUCCEEDED) if form == "chat" else rows
    for trajectory in (
        rows.select_related("run__project__current", "run__version", "accepted").order_by("pk").iterator(200)
    ):
        if found := _chat(trajectory) if form == "chat" else whole(trajectory):
            yield json.dumps(found).encode() + b"\n"


def whole(trajectory: Trajectory) -> dict[str, Any]:
    run, screen = trajectory.run, _screen(trajectory)
    encounters = {encounter.number: encounter for encounter in trajectory.encounters.all()}
    attempts = trajectory.attempts.select_related("diff").defer("assessment").order_by("id")
    return {
        "id": trajectory.pk,
        "project": run.project.name,
        "run": run.id,
        "phase": trajectory.key,
        "goal": screen(trajectory.spec.goal),
        "outcome": trajectory.outcome,
        "reward": trajectory.reward,
        "tokens": trajectory.tokens,
        "steps": [_step(attempt, encounters.get(attempt.number), screen) for attempt in attempts],
    }


def _screen(trajectory: Trajectory) -> Screen:
    try:
        return screen_for(trajectory.run)
    except RepositoryError:
        return lambda text: WITHHELD  # with the hidden tests out of reach, no text can be cleared


def _step(attempt: Attempt, encounter: Encounter | None, screen: Screen) -> dict[str, Any]:
    return {
        "attempt": attempt.number,
        "candidate": attempt.candidate,
        "model": attempt.model,
        "faced": encounter.situation["error_class"] if encounter else "",
        "pattern": encounter.pattern_id if encounter and not encounter.withheld else None,
        "messages": _exchange(attempt, screen),
        "reasoning": screen(attempt.summary),
        "diff": screen(attempt.diff.text) if attempt.diff else "",
        "outcome": attempt.outcome,
        "feedback": screen(attempt.feedback),
        "score": attempt.score,
        "tokens": attempt.tokens,
    }


def _exchange(attempt: Attempt, screen: Screen) -> list[dict[str, Any]]:
    """The last call holds the turns before it. Empty once purged."""
    roles = (ModelCall.Role.BUILDER, ModelCall.Role.AGENT)
    call = attempt.calls.filter(role__in=roles, state=ModelCall.State.ANSWERED).select_related("prompt", "reply").last()
    if call is None or call.reply is None or call.reply.purged or call.prompt.purged:
        return []
    messages = [*json.loads(call.prompt.text), {"role": "assistant", "content": call.reply.text}]
    return [{"role": message["role"], "content": screen(message["content"])} for message in messages]


def _chat(trajectory: Trajectory) -> dict[str, Any] | None:
    messages = _exchange(trajectory.example, _screen(trajectory)) if trajectory.example else []
    return {"messages": messages} if messages and WITHHELD not in messages[-1]["content"] else None
