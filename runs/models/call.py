from django.db import models
from django.utils import timezone

from runs.models.fields import money


class ModelCall(models.Model):
    """One request to a model. It exists, with its share of the budget, before the request is sent."""

    class State(models.TextChoices):
        RESERVED = "reserved"
        ANSWERED = "answered"
        FAILED = "failed"
        # No answer was seen, but the provider may have billed it, so its reservation still counts against the caps.
        LOST = "lost"

    class Role(models.TextChoices):
        BUILDER = "builder"
        PLANNER = "planner"
        AUDITOR = "auditor"
        REFLECTOR = "reflector"
        AGENT = "agent"

    project = models.ForeignKey("runs.Project", models.PROTECT, related_name="+", db_index=False)
    run = models.ForeignKey("runs.Run", models.PROTECT, related_name="calls", db_index=False)
    phase = models.ForeignKey("runs.Phase", models.PROTECT, null=True, related_name="calls")
    attempt = models.ForeignKey("runs.Attempt", models.PROTECT, null=True, related_name="calls")
    # Its place in the run, such as main/2/0/builder/0. Recovery and replay find the reply by it.
    key = models.CharField(max_length=300)
    role = models.CharField(max_length=10, choices=Role)
    provider = models.CharField(max_length=100)
    model = models.CharField(max_length=200)
    state = models.CharField(max_length=10, choices=State, default=State.RESERVED, editable=False)

    # The messages as JSON.
    prompt = models.ForeignKey("runs.Artifact", models.PROTECT, related_name="+")
    reply = models.ForeignKey("runs.Artifact", models.PROTECT, null=True, related_name="+")
    cut_off = models.BooleanField(default=False)
    error = models.TextField(blank=True)

    max_tokens = models.BigIntegerField()
    reserved_tokens = models.BigIntegerField()
    reserved_cost = money()
    prompt_tokens = models.BigIntegerField(default=0)
    completion_tokens = models.BigIntegerField(default=0)
    estimated = models.BooleanField(default=False)
    priced = models.BooleanField(default=False)
    cost = money()
    seconds = models.FloatField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["run", "key"]),
            models.Index(fields=["run", "state"]),
            models.Index(fields=["project", "created_at"]),
        ]

    def __str__(self) -> str:
        return self.key

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens
