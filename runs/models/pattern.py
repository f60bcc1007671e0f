from __future__ import annotations

from django.db import models
from django.utils import timezone


class Pattern(models.Model):
    """A lesson, and the situation in which it applies."""

    class Kind(models.TextChoices):
        FIX = "fix", "What worked"
        WARNING = "warning"
        COMMENT = "comment", "Reviewer's comment"

    class State(models.TextChoices):
        ACTIVE = "active"
        # From work that the proof had doubts about.
        HELD = "held", "Held until approved"
        RETIRED = "retired"
        DISABLED = "disabled"

    project = models.ForeignKey("runs.Project", models.PROTECT, related_name="patterns")
    run = models.ForeignKey("runs.Run", models.PROTECT, related_name="patterns", verbose_name="first learned in")
    kind = models.CharField(max_length=10, choices=Kind)
    state = models.CharField(max_length=10, choices=State, default=State.ACTIVE, editable=False)
    pinned = models.BooleanField(default=False)
    promoted = models.BooleanField(default=False)
    # The same for duplicates.
    fingerprint = models.CharField(max_length=64)

    # These five are a runs.learning.situation.Situation.
    error_class = models.CharField(max_length=100, blank=True)
    signature = models.TextField(blank=True)
    subjects = models.JSONField(default=list)
    files = models.JSONField(default=list)
    words = models.JSONField(default=list)

    worked = models.TextField("what worked", blank=True)
    failed = models.TextField("what did not", blank=True)
    # What a builder is told.
    lesson = models.TextField()
    # The reflector or the person whose words those are.
    worded_by = models.CharField(max_length=200, blank=True)

    seen = models.PositiveIntegerField("times learned", default=1)
    # Phases that were shown it, and how those went that have ended.
    uses = models.PositiveIntegerField(default=0)
    wins = models.PositiveIntegerField(default=0)
    losses = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "fingerprint"], name="one_pattern_per_lesson")]

    def __str__(self) -> str:
        return f"Pattern {self.pk}"

    @property
    def win_rate(self) -> float | None:
        return self.wins / (self.wins + self.losses) if self.wins + self.losses else None


class PatternCue(models.Model):
    """The index of active patterns. See runs.learning.cues."""

    key = models.BigIntegerField()
    row = models.ForeignKey(Pattern, models.CASCADE, related_name="cues")

    class Meta:
        indexes = [models.Index(fields=["key", "row"])]

    def __str__(self) -> str:
        return str(self.key)


class PatternSource(models.Model):
    """A phase or a decision that taught a pattern. A decision has no pattern until its comment has been screened."""

    pattern = models.ForeignKey(Pattern, models.PROTECT, null=True, related_name="sources")
    run = models.ForeignKey("runs.Run", models.PROTECT, related_name="+")
    phase = models.ForeignKey("runs.Phase", models.PROTECT, null=True, related_name="+")
    request = models.OneToOneField("approvals.ApprovalRequest", models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Source of pattern {self.pattern_id}"


class Encounter(models.Model):
    """The situation that an attempt started from, and the pattern that matched it."""

    phase = models.ForeignKey("runs.Phase", models.PROTECT, related_name="encounters", db_index=False)
    number = models.PositiveIntegerField()
    situation = models.JSONField()
    pattern = models.ForeignKey(Pattern, models.PROTECT, null=True, related_name="encounters")
    withheld = models.BooleanField(default=False)
    # Whether the attempt was accepted, and no person has rejected it since. Null until its phase ends.
    won = models.BooleanField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["phase", "number"], name="one_encounter_per_attempt")]

    def __str__(self) -> str:
        return f"Attempt {self.number} of {self.phase}"
