from django.db import models
from django.utils import timezone

from runs.models.fields import object_id


class Capability(models.Model):
    """A module, or a public function or class, that a project's branch has."""

    class Kind(models.TextChoices):
        MODULE = "module"
        CLASS = "class"
        FUNCTION = "function"

    class State(models.TextChoices):
        ACTIVE = "active"
        RETIRED = "retired"

    project = models.ForeignKey("runs.Project", models.PROTECT, related_name="capabilities")
    kind = models.CharField(max_length=10, choices=Kind)
    state = models.CharField(max_length=10, choices=State, default=State.ACTIVE, editable=False)
    path = models.CharField(max_length=500)
    name = models.CharField(max_length=200)
    signature = models.TextField(blank=True)
    summary = models.TextField(blank=True)
    # Of its source; tells whether it has changed.
    digest = models.CharField(max_length=40)
    # The run that last added or changed it; null where people did.
    run = models.ForeignKey("runs.Run", models.PROTECT, null=True, related_name="capabilities", verbose_name="made by")
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "capabilities"
        constraints = [
            models.UniqueConstraint(fields=["project", "path", "kind", "name"], name="one_capability_per_name")
        ]

    def __str__(self) -> str:
        return self.name


class CapabilityCue(models.Model):
    """The index of active capabilities. See runs.learning.cues."""

    key = models.BigIntegerField()
    row = models.ForeignKey(Capability, models.CASCADE, related_name="cues")

    class Meta:
        indexes = [models.Index(fields=["key", "row"])]

    def __str__(self) -> str:
        return str(self.key)


class Survey(models.Model):
    """How far a project's capabilities have been brought up to its branch."""

    project = models.OneToOneField("runs.Project", models.PROTECT, related_name="survey")
    # The capabilities are those of `indexed`, but for the first `position` files that differ in `target`.
    indexed = object_id()
    target = object_id()
    position = models.PositiveIntegerField(default=0)
    # The branch's latest known commit, and when that was known.
    wanted = object_id()
    wanted_at = models.DateTimeField(default=timezone.now)
    hidden_tests = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Survey of {self.project}"
