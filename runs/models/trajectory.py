from __future__ import annotations

from functools import cached_property
from typing import ClassVar

from django.db import models

from approvals.models import ApprovalRequest
from runs.models.attempt import Attempt
from runs.models.phase import Phase
from runs.models.run import Run


class Trajectories(models.Manager["Trajectory"]):
    def get_queryset(self) -> models.QuerySet[Trajectory]:
        ended = models.Q(state__in=(Phase.State.SUCCEEDED, Phase.State.FAILED), attempts_made__gt=0)
        # iexact keeps SQLite from the indexes on state and kind, in which it would look through every run.
        reverted = Run.objects.filter(reverts=models.OuterRef("run"), state__iexact=Run.State.SUCCEEDED)
        turned_down = ApprovalRequest.objects.filter(
            run=models.OuterRef("run_id"),
            kind__iexact="merge",
            state__in=("rejected", "changes_requested"),
            created_at__gte=models.OuterRef("finished_at"),
        )
        outcome = models.Case(
            models.When(state=Phase.State.FAILED, then=models.Value("failed")),
            models.When(
                models.Q(run__reason="rejected") | models.Exists(turned_down) | models.Exists(reverted),
                then=models.Value("rejected"),
            ),
            default=models.Value("succeeded"),
        )
        # Not replay_of=None: SQLite would start from that index, and sort every phase to show the newest.
        return super().get_queryset().filter(ended).exclude(run__replay_of__isnull=False).annotate(outcome=outcome)  # type: ignore[no-redef]


class Trajectory(Phase):
    """A phase that has ended, seen as experience. The replay buffer is this query, not a second store."""

    OUTCOMES = ("succeeded", "failed", "rejected")
    outcome: str

    objects: ClassVar[Trajectories] = Trajectories()

    class Meta:
        proxy = True
        verbose_name_plural = "trajectories"

    def __str__(self) -> str:
        return f"{self.key} of run {self.run_id}"

    @property
    def example(self) -> Attempt | None:
        """The accepted attempt, unless a person turned it down, or it is in doubt and has not been delivered."""
        trusted = self.accepted and (self.run.state == Run.State.SUCCEEDED or not self.accepted.doubted)
        return self.accepted if trusted and self.outcome == "succeeded" else None

    @cached_property
    def reward(self) -> float:
        """From 0 to 1."""
        return (self.example.score or 0) / 10 if self.example else 0.0
