from __future__ import annotations

import hashlib
import zlib
from contextlib import suppress

from django.db import models

from approvals.errors import Conflict


class Artifact(models.Model):
    """Free text or a pack, stored once under its SHA-256. The ledger holds only that digest, so it can be purged."""

    digest = models.CharField(primary_key=True, max_length=64)
    compressed = models.BinaryField(null=True)
    size = models.BigIntegerField()

    def __str__(self) -> str:
        return self.digest

    @classmethod
    def store(cls, content: str | bytes) -> Artifact:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        artifact = cls(hashlib.sha256(data).hexdigest(), zlib.compress(data, 3), len(data))
        Artifact.objects.bulk_create(
            [artifact], update_conflicts=True, unique_fields=["digest"], update_fields=["compressed"]
        )
        return artifact

    @property
    def purged(self) -> bool:
        return self.compressed is None

    @property
    def data(self) -> bytes:
        """Never other bytes than those that the ledger names."""
        if self.compressed is None:
            return b""
        with suppress(zlib.error):
            if hashlib.sha256(data := zlib.decompress(self.compressed)).hexdigest() == self.digest:
                return data
        raise Conflict(f"The stored text {self.digest} has been altered. Restore a backup of the database.")

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


class Pack(models.Model):
    """The git objects of a commit that a run made, so that any host can continue the run."""

    run = models.ForeignKey("runs.Run", models.PROTECT, related_name="packs")
    commit = models.CharField(max_length=40, db_index=True)
    artifact = models.ForeignKey(Artifact, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.commit


class Baseline(models.Model):
    """A cached test report, keyed by the tree, the environment and the way the tests were run."""

    key = models.CharField(primary_key=True, max_length=64)
    report = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.key
