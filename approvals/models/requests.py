from django.db import models


class ApprovalRequest(models.Model):
    """A question to people. A decision holds for these facts alone, and names them by their digest."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        CHANGES_REQUESTED = "changes_requested"
        EXPIRED = "expired"
        WITHDRAWN = "withdrawn"

    kind = models.CharField(max_length=32)
    run = models.CharField(max_length=64, blank=True)
    project = models.CharField(max_length=200, blank=True)
    title = models.TextField()
    reasons = models.JSONField(default=list)
    facts = models.JSONField()
    digest = models.CharField(max_length=64)
    details = models.JSONField(default=dict)  # shown, but not bound by the digest

    submitter_name = models.TextField()
    submitter_person = models.TextField()  # see roles.person_of
    self_approval = models.BooleanField(default=False)
    required = models.PositiveSmallIntegerField(default=1)
    approvers = models.JSONField(default=list)  # user names; empty for anyone whose role allows it

    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    created_at = models.DateTimeField(auto_now_add=True)
    remind_at = models.DateTimeField(null=True, blank=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    settled_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            *(
                models.Index(fields=[column, "id"], name=f"request_by_{column}")
                for column in ("state", "run", "project", "kind")
            ),
            models.Index(fields=["run", "kind", "id"], name="request_by_run_and_kind"),
        ]

    def __str__(self) -> str:
        return f"Request {self.pk}: {self.title}"


class Decision(models.Model):
    class Choice(models.TextChoices):
        APPROVE = "approve"
        REJECT = "reject"
        REQUEST_CHANGES = "request_changes"

    request = models.ForeignKey(ApprovalRequest, models.CASCADE, related_name="decisions")
    actor_kind = models.CharField(max_length=16)
    actor_name = models.TextField()
    person = models.TextField()
    decision = models.CharField(max_length=16, choices=Choice)
    comment = models.TextField(blank=True)
    self_approved = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["request", "person"], name="one_decision_each")]

    def __str__(self) -> str:
        return f"{self.actor_name}: {self.decision}"
