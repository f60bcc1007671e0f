"""Where the engine calls learning. Each hook may be repeated, skips replays, and cannot fail a run."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from django.db import transaction

from runs.coding.builder import Task
from runs.learning import patterns, recall
from runs.leases import LeaseLost
from runs.models import Attempt, Encounter, Phase

log = logging.getLogger(__name__)


@contextmanager
def harmless(what: str) -> Iterator[None]:
    try:
        yield
    except LeaseLost:
        raise
    except Exception:
        log.exception("Could not %s. The run goes on without.", what)


def before_attempt(phase: Phase, task: Task, history: Sequence[Attempt]) -> tuple[Task, Encounter | None]:
    """The task with what earlier runs can add to it."""
    if phase.run.replay_of_id:
        return task, None
    with harmless("recall a lesson"):
        encounter = recall.meet(phase, task, history)
        return replace(task, notes=[*task.notes, *recall.lesson_for(encounter)]), encounter
    return task, None


def attempt_opened(encounter: Encounter | None) -> None:
    """In the transaction that opens the attempt."""
    if encounter:
        with harmless("record a lesson's use"), transaction.atomic():
            recall.store(encounter)


def phase_ended(phase: Phase) -> None:
    """In the transaction that ends the phase, so no crash can come between the two."""
    if not phase.run.replay_of_id:
        with harmless("learn from a phase"), transaction.atomic():
            patterns.learn_from(phase)
