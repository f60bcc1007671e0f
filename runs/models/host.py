from __future__ import annotations

import socket
from datetime import timedelta

from django.db import models
from django.utils import timezone

REPORT_EVERY = timedelta(seconds=3)


class WorkerHost(models.Model):
    """A host on which `serve` or `worker` has run, and when it last reported."""

    name = models.CharField(primary_key=True, max_length=255)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @classmethod
    def report(cls) -> None:
        host = cls(socket.gethostname(), timezone.now())
        if not cls.objects.filter(name=host.name, seen_at__gt=host.seen_at - REPORT_EVERY).exists():
            WorkerHost.objects.bulk_create(
                [host], update_conflicts=True, unique_fields=["name"], update_fields=["seen_at"]
            )

    @classmethod
    def alive(cls) -> models.QuerySet[WorkerHost]:
        return cls.objects.filter(seen_at__gt=timezone.now() - 3 * REPORT_EVERY)
