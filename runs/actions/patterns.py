"""Governing patterns, which are input to prompts."""

from typing import Annotated, Any

from pydantic import Field

from approvals.errors import Conflict
from approvals.ledger.actors import Actor
from approvals.ledger.append import writing
from approvals.roles import Role, require
from runs.delivery.repository import RepositoryError
from runs.learning import patterns
from runs.learning.screening import screen_for
from runs.models import Pattern
from runs.specs.schema import Line, Schema

State = Pattern.State


class PatternChange(Schema):
    lesson: Annotated[Line, Field(min_length=1)] | None = None
    pinned: bool | None = Field(default=None, description="A pinned pattern comes first, and never retires.")
    enabled: bool | None = Field(default=None, description="Enabling a retired pattern clears its wins and losses.")
    promoted: bool | None = Field(default=None, description="A promoted pattern is offered in every project.")


def change_pattern(actor: Actor, pattern: Pattern, change: PatternChange) -> Pattern:
    """Each thing that changes is an event of its own."""
    require(actor, Role.ADMIN, project=pattern.project.name)
    try:
        lesson = change.lesson and screen_for(pattern.run)(change.lesson)
    except RepositoryError as error:
        raise Conflict(f"The lesson cannot be checked against the hidden tests. {error}") from None
    with writing():
        pattern.refresh_from_db()
        if lesson and lesson != pattern.lesson:
            patterns.alter(pattern, "edited", actor, lesson=lesson, worded_by=actor.name)
        if change.pinned not in (None, pattern.pinned):
            patterns.alter(pattern, "pinned" if change.pinned else "unpinned", actor, pinned=change.pinned)
        if change.promoted not in (None, pattern.promoted):
            patterns.alter(pattern, "promoted" if change.promoted else "demoted", actor, promoted=change.promoted)
        if change.enabled is not None:
            _switch(actor, pattern, change.enabled)
    return pattern


def _switch(actor: Actor, pattern: Pattern, on: bool) -> None:
    if on and pattern.state == State.HELD:
        raise Conflict(f"{pattern} is held until the work of run {pattern.run_id} is delivered.")
    if pattern.state != (state := State.ACTIVE if on else State.DISABLED):
        # With its old record it would retire again at once.
        fresh: dict[str, Any] = {"wins": 0, "losses": 0} if on and pattern.state == State.RETIRED else {}
        patterns.alter(pattern, "enabled" if on else "disabled", actor, state=state, **fresh)
