from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    from runs.models.run import Run


class Leased(models.Model):
    """A row that workers advance. See runs.state.leases."""

    # When work on the row is wanted; null while there is none.
    due_at = models.DateTimeField(null=True, editable=False, db_index=True)
    lease_epoch = models.PositiveIntegerField(default=0, editable=False)
    lease_until = models.DateTimeField(null=True, editable=False, db_index=True)
    lease_holder = models.CharField(max_length=300, blank=True, editable=False)
    # Workers lost on this row since it last made progress.
    crashes = models.PositiveIntegerField(default=0, editable=False)
    activity = models.CharField(max_length=200, blank=True, editable=False)
    live_log = models.TextField(blank=True, editable=False)

    # The way from this model to its run, in a query.
    RUN_LOOKUP = "run__"

    class Meta:
        abstract = True

    @property
    def owner(self) -> Run:
        raise NotImplementedError

    def identity(self) -> dict[str, Any]:
        """What tells this row from its run's others, in an event."""
        return {}
