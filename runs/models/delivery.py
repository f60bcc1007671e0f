from django.db import models
from django.utils import timezone

from runs.models.fields import object_id


class Delivery(models.Model):
    """One effect outside the platform. It is recorded as intended first, and looked for before it is tried again."""

    class Kind(models.TextChoices):
        MERGE = "merge"
        BRANCH = "branch"
        BEST_WORK = "best_work", "Best work of a failed run"

    class State(models.TextChoices):
        INTENDED = "intended"
        DONE = "done"
        FAILED = "failed"

    run = models.ForeignKey("runs.Run", models.PROTECT, related_name="deliveries")
    kind = models.CharField(max_length=20, choices=Kind)
    state = models.CharField(max_length=10, choices=State, default=State.INTENDED, editable=False)
    # The branch, or whatever else is changed.
    target = models.CharField(max_length=500)
    commit = models.CharField(max_length=40, db_index=True)
    # What the target must be beforehand.
    expected = object_id()
    approval = models.ForeignKey("approvals.ApprovalRequest", models.PROTECT, null=True, related_name="+")
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"{self.get_kind_display()} of {self.commit[:10]}"
