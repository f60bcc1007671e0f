from django.db import models
from django.utils import timezone

from runs.models.fields import money, object_id


class Attempt(models.Model):
    """One try at a phase: what was proposed, and how it was judged."""

    class Outcome(models.TextChoices):
        RUNNING = "running"
        ACCEPTED = "accepted"
        TESTS = "tests", "Tests failed"
        FAKED = "faked", "Faked pass"
        SCORE = "score", "Score too low"
        REVIEW = "review", "Stopped by an auditor"
        REFUSED = "refused", "Refused by a check"
        UNUSABLE = "unusable", "No usable edit"
        HANDED_OVER = "handed_over", "Handed over"
        INTERRUPTED = "interrupted"

    # The next attempt builds on these. All others are thrown away, so that nothing unfit rides along.
    KEPT = (Outcome.TESTS, Outcome.REVIEW)

    phase = models.ForeignKey("runs.Phase", models.PROTECT, related_name="attempts")
    number = models.PositiveIntegerField()
    candidate = models.PositiveIntegerField(default=0)
    outcome = models.CharField(max_length=12, choices=Outcome, default=Outcome.RUNNING, editable=False)
    # The best of the candidates that share its number.
    chosen = models.BooleanField(default=False)
    kept = models.BooleanField(default=False)
    model = models.CharField(max_length=200)
    agent = models.CharField(max_length=100, blank=True)
    backend = models.CharField("sandbox", max_length=20)

    base = object_id()
    commit = object_id()
    files = models.JSONField(default=list)
    summary = models.TextField(blank=True)
    diff = models.ForeignKey("runs.Artifact", models.PROTECT, null=True, related_name="+")
    output = models.ForeignKey("runs.Artifact", models.PROTECT, null=True, related_name="+")
    # A runs.work.assessment.Assessment, where the patch got as far as the tests.
    assessment = models.JSONField(null=True)
    score = models.FloatField(null=True)
    # What the builder was told about it.
    feedback = models.TextField(blank=True)
    error_class = models.CharField(max_length=100, blank=True)
    # The same for attempts that did the same; finds a loop.
    fingerprint = models.CharField(max_length=64, blank=True)

    tokens = models.BigIntegerField(default=0)
    cost = money()
    seconds = models.FloatField(default=0)
    started_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"Attempt {self.number}" + (f", candidate {self.candidate + 1}" if self.candidate else "")

    @property
    def doubted(self) -> bool:
        """It may be a fake, or no test has proven it: a phase's proof may be left to the final tree."""
        evidence = self.assessment and self.assessment["evidence"]
        return not evidence or bool(evidence["concerns"]) or evidence["verdict"] != "proven"
