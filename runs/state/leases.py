"""Leases: one worker at a time advances a row, and only its current epoch may write results."""

from __future__ import annotations

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, Generic, Self, TypeVar

from django.conf import settings
from django.db import Error, InterfaceError, OperationalError, connection
from django.db.models import Exists, F, QuerySet
from django.utils import timezone

from approvals.ledger.append import writing
from runs.coding.secrets import mask
from runs.models import Phase, Run, StopSwitch
from runs.models.leased import Leased
from runs.text import storable

Row = TypeVar("Row", bound=Leased)
LEASED: tuple[type[Any], ...] = (Run, Phase)
# How soon a worker notices that its lease was taken away.
PULSE_SECONDS = 0.4
LIVE_LOG_CHARACTERS = 8000
RELEASED: dict[str, Any] = {"lease_until": None, "lease_holder": "", "activity": "", "live_log": ""}


class LeaseLost(Exception):
    """The row was cancelled, paused or given to another worker."""


def holder() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def claimable(model: type[Row], *, attended: bool = False) -> QuerySet[Row]:
    """Rows that want a worker now. Those of a run that a terminal drives are for that terminal alone."""
    now, run = timezone.now(), model.RUN_LOOKUP
    rows = model._default_manager.filter(~Exists(StopSwitch.objects.all()), due_at__lte=now, lease_until=None)
    rows = rows.filter(**{f"{run}state__in": Run.ACTIVE})
    return rows if attended else rows.exclude(**{f"{run}attended_until__gt": now})


def revoke(rows: QuerySet[Any]) -> None:
    """Whoever holds these rows loses the right to write, and stops within a pulse."""
    rows.filter(lease_until__isnull=False).update(lease_epoch=F("lease_epoch") + 1, **RELEASED)


def patiently(write: Callable[[], None]) -> None:
    """For what cannot be had again, such as a paid reply: wait a lease's length for a database that is away or full."""
    deadline = time.monotonic() + settings.LEASE_SECONDS
    while True:
        try:
            return write()
        except (OperationalError, InterfaceError):
            if time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(PULSE_SECONDS)


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


class Lease(Generic[Row]):
    """As a context manager, it renews itself from a thread."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.activity = ""
        self._rows = type(row)._default_manager.filter(pk=row.pk, lease_epoch=row.lease_epoch)
        self._log = ""
        self._ended = threading.Event()

    @classmethod
    def claim(cls, model: type[Row], pk: Any, *, attended: bool = False) -> Lease[Row] | None:
        with writing():
            rows = claimable(model, attended=attended).filter(pk=pk)
            if not rows.update(lease_epoch=F("lease_epoch") + 1, lease_until=_expiry(), lease_holder=holder()):
                return None
            related = [model.RUN_LOOKUP + name for name in ("project", "version")]
            return cls(model._default_manager.select_related(*related).get(pk=pk))

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep, daemon=True, name="lease").start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()

    def ended(self) -> bool:
        return self._ended.is_set()

    @contextmanager
    def writing(self) -> Iterator[Row]:
        """A transaction that happens only while the lease holds."""
        with writing():
            if not self._rows.update(lease_until=_expiry()):
                self._ended.set()
                raise LeaseLost
            yield self.row

    def release(self, due_at: datetime | None = None) -> None:
        """Give the row up, inside `writing`. With `due_at`, the sweep hands it out again at that time."""
        fields = RELEASED | {"due_at": due_at, "lease_epoch": self.row.lease_epoch + 1}
        self._rows.update(**fields)
        for name, value in fields.items():
            setattr(self.row, name, value)
        self._ended.set()

    def log(self, output: str) -> None:
        self._log = (self._log + output)[-LIVE_LOG_CHARACTERS:]

    def _keep(self) -> None:
        renewed, shown = time.monotonic(), ("", "")
        while not self._ended.wait(PULSE_SECONDS):
            latest, now = (self.activity, self._log), time.monotonic()
            try:
                if latest != shown or now - renewed > settings.LEASE_SECONDS / 5:
                    held = self._renew(*latest)
                    renewed, shown = now, latest
                else:
                    held = self._rows.exists()
            except Error:
                # The database may be back before the lease runs out.
                with suppress(Error):
                    connection.close()
                held = now - renewed < settings.LEASE_SECONDS
            if not held:
                self._ended.set()
        connection.close()

    def _renew(self, activity: str, log: str) -> bool:
        return bool(self._rows.update(lease_until=_expiry(), activity=activity[:200], live_log=storable(mask(log))))
