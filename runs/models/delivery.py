from __future__ import annotations

from typing import TYPE_CHECKING, Self

from django.db import models
from django.utils import timezone

from approvals.ledger.actors import Actor
from approvals.roles import Role, may
from runs.models.fields import object_id

if TYPE_CHECKING:
    from runs.models.run import Run


class Deliveries(models.QuerySet["Delivery"]):
    def seen_by(self, actor: Actor) -> Self:
        """Those with no run are the steps of people's instances, which are for admins and auditors."""
        return self if may(actor, Role.AUDITOR) else self.filter(run__isnull=False)

    def standing(self) -> Self:
        """Those that have happened, or may have."""
        return self.exclude(state=Delivery.State.FAILED)

    def serving(self, project_id: int) -> Delivery | None:
        """The project's latest deployment that came through its grace period."""
        done = self.filter(run__project=project_id, kind__in=Delivery.DEPLOYMENTS, state=Delivery.State.DONE)
        return done.last()

    def under_way(self, project_id: int) -> Self:
        kinds = (*Delivery.DEPLOYMENTS, Delivery.Kind.RETIRE)
        return self.filter(run__project=project_id, kind__in=kinds, state=Delivery.State.INTENDED)


class Delivery(models.Model):
    """One effect outside the platform. It is recorded as intended first, and looked for before it is tried again."""

    class Kind(models.TextChoices):
        MERGE = "merge"
        BRANCH = "branch"
        BEST_WORK = "best_work", "Best work of a failed run"
        PULL_REQUEST = "pull_request", "Pull request"
        DRAFT = "draft", "Draft pull request"
        STATUS = "status", "Commit status"
        COMMENT = "comment", "Issue comment"
        TAG = "tag"
        DEPLOY = "deploy", "Deployment"
        ROLLBACK = "rollback"
        RETIRE = "retire", "Removal of a version"
        LAUNCH = "launch", "Launch of an instance"
        DESTROY = "destroy", "Removal of an instance"

    class State(models.TextChoices):
        INTENDED = "intended"
        DONE = "done"
        FAILED = "failed"

    class Step(models.TextChoices):
        """Of a deployment. From SWITCH on, the new version may have traffic."""

        START = "start", "Starting"
        CHECK = "check", "Waiting for health"
        SWITCH = "switch", "Switching traffic"
        WATCH = "watch", "Watching its health"
        SWITCH_BACK = "switch_back", "Switching back"
        REMOVE = "remove", "Removing"

    DEPLOYMENTS = (Kind.DEPLOY, Kind.ROLLBACK)

    # Only the launcher's have none.
    run = models.ForeignKey("runs.Run", models.PROTECT, null=True, related_name="deliveries")
    kind = models.CharField(max_length=20, choices=Kind, db_index=True)
    state = models.CharField(max_length=10, choices=State, default=State.INTENDED, editable=False)
    # The branch, tag, version or Fly app, or whatever else is changed.
    target = models.CharField(max_length=500)
    commit = models.CharField(max_length=40, db_index=True)
    # What the target must be beforehand.
    expected = object_id()
    approval = models.ForeignKey("approvals.ApprovalRequest", models.PROTECT, null=True, related_name="+")
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    # On GitHub.
    link = models.CharField(max_length=1000, blank=True)
    number = models.PositiveIntegerField(null=True)

    # Of a deployment. It keeps its target's settings, as the policy may have changed by the time it is removed.
    step = models.CharField(max_length=12, choices=Step, blank=True, editable=False)
    settings = models.JSONField(null=True)
    slot = models.PositiveSmallIntegerField(default=0)
    replaces = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    restores = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")

    objects = Deliveries.as_manager()

    class Meta:
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"{self.get_kind_display()} of {self.commit[:10]}" if self.run_id else self.get_kind_display()

    @property
    def its_run(self) -> Run:
        assert self.run, "the launcher's deliveries do not get here"
        return self.run
