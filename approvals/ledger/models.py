"""The ledger's rows. They are only ever added: see append.py and checkpoints.py."""

from __future__ import annotations

import json
from datetime import datetime
from functools import cached_property
from typing import Any, Self

from django.db import models

from approvals.ledger import encoding, merkle
from approvals.ledger.signing import SignedRoot

FEW_EVENTS = 5000


class EventQuerySet(models.QuerySet["Event"]):
    def touching(self, path: str) -> Self:
        named = EventFile.objects.filter(path=encoding.storable(path))
        # Events of a file that is named often are soon met in order, with no need to collect them all first.
        if named[FEW_EVENTS:].exists():
            return self.filter(models.Exists(named.filter(event=models.OuterRef("pk"))))
        return self.filter(pk__in=named.values("event"))

    # Time never runs backwards on the ledger, so a date is a bound on the id, which ends every index.
    def since(self, moment: datetime) -> Self:
        first = Event.objects.filter(at__gte=moment).order_by("at", "id").values("id")[:1]
        return self.filter(id__gte=models.Subquery(first))

    def before(self, moment: datetime) -> Self:
        last = Event.objects.filter(at__lt=moment).order_by("-at", "-id").values("id")[:1]
        return self.filter(id__lte=models.Subquery(last))


class Event(models.Model):
    id = models.BigIntegerField(primary_key=True)  # counts from 1, with no gaps
    at = models.DateTimeField()
    kind = models.TextField()
    actor_kind = models.TextField()
    actor = models.TextField()
    run = models.TextField(blank=True)
    project = models.TextField(blank=True)
    files_json = models.TextField()
    data_json = models.TextField()
    # This leaf's hash, then that of each subtree which it completes: the whole tree, at two hashes an event.
    hashes = models.BinaryField()

    objects = EventQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=[column, "id"], name=f"event_by_{column}")
            for column in ("at", "kind", "actor", "run", "project")
        ]

    def __str__(self) -> str:
        return f"{self.id} {self.kind}"

    @cached_property
    def files(self) -> list[str]:
        return list(json.loads(self.files_json))

    @cached_property
    def data(self) -> dict[str, Any]:
        return dict(json.loads(self.data_json))

    @property
    def hash(self) -> str:
        return self.hashes[: merkle.HASH_SIZE].hex()

    def encode(self) -> bytes:
        at = self.at.replace(tzinfo=None).isoformat()
        who = self.actor_kind, self.actor
        return encoding.encode(self.id, at, self.kind, *who, self.run, self.project, self.files_json, self.data_json)


class EventFile(models.Model):
    """An index of the files that events name."""

    event = models.ForeignKey(Event, models.DO_NOTHING, related_name="+")
    path = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["path", "event"], name="event_by_file")]

    def __str__(self) -> str:
        return self.path


class Checkpoint(models.Model):
    size = models.BigIntegerField(db_index=True)
    root = models.TextField()
    key = models.TextField()
    signature = models.TextField()
    at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.trailer()

    def trailer(self) -> str:
        """The checkpoint on one line, as it stands in a commit's trailer, in an export and on a terminal."""
        return str(SignedRoot(self.size, self.root, self.key, self.signature))
