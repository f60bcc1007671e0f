from __future__ import annotations

import secrets
import time
from functools import cached_property

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.ledger.actors import Actor
from runs.models.fields import money, object_id
from runs.models.leased import Leased
from runs.specs.policy import Policy, Setup

_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"


def new_run_id() -> str:
    """Sorts by time, and differs between installations, whose branches may meet in one repository."""
    number = (time.time_ns() // 1_000_000) << 15 | secrets.randbits(15)
    return "".join(_DIGITS[number >> shift & 31] for shift in range(55, -1, -5))


class Run(Leased):
    """One goal, from submission to delivery."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    class Stage(models.TextChoices):
        PREFLIGHT = "preflight"
        PLAN = "plan"
        ESTIMATE = "estimate"
        BUILD = "build"
        REVERT = "revert"
        VERIFY = "verify"
        DELIVER = "deliver"
        RELEASE = "release"
        WIND_UP = "wind_up"

    ACTIVE = (State.QUEUED, State.RUNNING)
    LIVE = (*ACTIVE, State.WAITING)
    RUN_LOOKUP = ""
    # How a rollback's fingerprint begins. It builds nothing, so figures of success leave it out.
    ROLLBACK = "rollback-"

    id = models.CharField(primary_key=True, max_length=12, default=new_run_id, editable=False)
    project = models.ForeignKey("runs.Project", models.PROTECT, related_name="runs", db_index=False)
    version = models.ForeignKey("runs.PolicyVersion", models.PROTECT, related_name="+")
    # Keys of the pinned set-up and policy that differ for this run alone, such as an approved larger budget.
    overrides = models.JSONField(default=dict)
    goal = models.TextField()
    target_tests = models.JSONField(default=list)
    guidance = models.JSONField(default=list)
    # Of the goal, targets and phases as submitted; finds duplicates.
    fingerprint = models.CharField(max_length=64, db_index=True)
    submitter_kind = models.CharField(max_length=10)
    submitter_name = models.CharField("submitter", max_length=200)
    submitter_user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    # Replies to use in place of a provider's.
    recording = models.ForeignKey("runs.Artifact", models.PROTECT, null=True, related_name="+")
    replay_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="replays")
    reverts = models.ForeignKey("self", models.PROTECT, null=True, related_name="reversals")
    follows = models.OneToOneField("self", models.PROTECT, null=True, related_name="follow_up")

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, editable=False)
    stage = models.CharField(max_length=10, choices=Stage, default=Stage.PREFLIGHT, editable=False)
    # Why it failed or waits: a stable code, and the same for people.
    reason = models.CharField(max_length=40, blank=True)
    detail = models.TextField(blank=True)
    # Until then a terminal drives the run, and workers leave it alone.
    attended_until = models.DateTimeField(null=True)

    test_command = models.TextField(blank=True)
    targets = models.JSONField(default=list)
    planned_by = models.CharField(max_length=200, blank=True)
    estimate = models.JSONField(null=True)
    wave = models.PositiveIntegerField(default=0)
    resumptions = models.PositiveIntegerField(default=0)
    # Reworks that the engine has ordered since a person last woke the run.
    reworks = models.PositiveIntegerField(default=0)
    base = object_id()
    # The base with every integrated phase on top.
    head = object_id()
    # The verified result: the head once it is proven, then the commit that was delivered.
    commit = models.CharField(max_length=40, blank=True, db_index=True)
    assessment = models.JSONField(null=True)
    score = models.FloatField(null=True)

    tokens = models.BigIntegerField(default=0)
    cost = money()
    # The caps whose 80% mark has been announced.
    warned = models.JSONField(default=list)
    seconds = models.FloatField(default=0)
    running_since = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    finished_at = models.DateTimeField(null=True, db_index=True)
    purged = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=[column, "id"]) for column in ("state", "project", "reason", "submitter_name")]

    def __str__(self) -> str:
        return f"Run {self.id}"

    @property
    def owner(self) -> Run:
        return self

    @cached_property
    def setup(self) -> Setup:
        return Setup.model_validate(self.version.setup_values | self.overrides.get("setup", {}))

    @cached_property
    def policy(self) -> Policy:
        return Policy.model_validate(self.version.policy_values | self.overrides.get("policy", {}))

    @property
    def submitter(self) -> Actor:
        return Actor(self.submitter_kind, self.submitter_name, self.submitter_user)  # type: ignore[arg-type]

    @property
    def title(self) -> str:
        line = self.goal.splitlines()[0]
        return line if len(line) <= 72 else line[:70].rsplit(" ", 1)[0][:69] + "..."

    @property
    def standing(self) -> str:
        """The state as the rest of a sentence that begins with the run."""
        verb = "is" if self.state in self.LIVE else "was" if self.state == self.State.CANCELLED else "has"
        return f"{verb} {self.state}"

    @property
    def branch(self) -> str:
        """Where the work is left when it is not merged."""
        return f"autoplatform/run-{self.id}"

    @property
    def attended(self) -> bool:
        return self.attended_until is not None and self.attended_until > timezone.now()

    @property
    def seconds_used(self) -> float:
        return self.seconds + ((timezone.now() - self.running_since).total_seconds() if self.running_since else 0)
