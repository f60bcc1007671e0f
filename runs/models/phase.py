from __future__ import annotations

from functools import cached_property
from typing import Any

from django.db import models

from runs.models.fields import money, object_id
from runs.models.leased import Leased
from runs.models.run import Run
from runs.specs.plans import PhaseSpec


class Phase(Leased):
    """One part of a run: a loop of attempts that ends with a commit on the run's branch."""

    class State(models.TextChoices):
        PENDING = "pending"
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        BLOCKED = "blocked"
        CANCELLED = "cancelled"

    class Kind(models.TextChoices):
        WHOLE = "whole", "The whole goal"
        PART = "part", "Part of a plan"
        REWORK = "rework", "Rework of the result"

    ACTIVE = (State.QUEUED, State.RUNNING)

    run = models.ForeignKey(Run, models.PROTECT, related_name="phases", db_index=False)
    key = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind)
    spec_values = models.JSONField()
    tier = models.IntegerField(default=0)
    needs = models.ManyToManyField("self", symmetrical=False, related_name="dependents")
    # How many of those have yet to succeed.
    unmet = models.PositiveIntegerField(default=0)
    wave = models.PositiveIntegerField(null=True)

    state = models.CharField(max_length=10, choices=State, default=State.PENDING, editable=False)
    reason = models.CharField(max_length=40, blank=True)
    detail = models.TextField(blank=True)
    guidance = models.JSONField(default=list)

    base = object_id()
    attempts_made = models.PositiveIntegerField(default=0)
    # Attempts before the last resumption or change of base; they no longer count towards the limit.
    attempts_forgiven = models.PositiveIntegerField(default=0)
    accepted = models.ForeignKey("runs.Attempt", models.PROTECT, null=True, related_name="+")
    commit = object_id()

    tokens = models.BigIntegerField(default=0)
    cost = money()
    seconds = models.FloatField(default=0)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_phase_per_key")]
        indexes = [models.Index(fields=["run", "state", "unmet", "tier", "id"]), models.Index(fields=["run", "wave"])]

    def __str__(self) -> str:
        return self.key

    @property
    def owner(self) -> Run:
        return self.run

    def identity(self) -> dict[str, Any]:
        return {"phase": self.key}

    @cached_property
    def spec(self) -> PhaseSpec:
        return PhaseSpec.model_validate(self.spec_values)
