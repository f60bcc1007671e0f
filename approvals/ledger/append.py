"""The one write lock, and the one way onto the ledger."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from django.db import connection, transaction
from django.utils import timezone

from approvals.ledger import merkle, tree
from approvals.ledger.actors import Actor
from approvals.ledger.encoding import canonical, storable
from approvals.ledger.models import Event, EventFile

_ADVISORY_LOCK = int.from_bytes(b"autoplat")


class _Lock(threading.local):
    held = False


_lock = _Lock()


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that no other writer overlaps, on any host. May be nested.

    SQLite's IMMEDIATE transactions are that already.
    """
    held = _lock.held
    with transaction.atomic():
        if not held and connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
        _lock.held = True
        try:
            yield
        finally:
            _lock.held = held


def record(
    kind: str, actor: Actor, /, *, run: str = "", project: str = "", files: Sequence[str] = (), **data: object
) -> Event:
    """Appends an event. It can never be changed or purged, so give free text by its digest."""
    with nullcontext() if _lock.held else writing():
        now = timezone.now()
        size, latest = Event.objects.order_by("-id").values_list("id", "at").first() or (0, now)
        event = Event(
            id=size + 1,
            at=max(now, latest),  # hosts' clocks differ, and searching by date relies on the order
            kind=kind,
            actor_kind=actor.kind,
            actor=storable(actor.name),
            run=storable(str(run)),
            project=storable(project),
            files_json=canonical(sorted(set(files))),
            data_json=canonical(data),
        )
        # Only the subtrees that this leaf completes are needed; for every other event that is none.
        joined = merkle.complete_subtrees((event.id & size, size))
        frontier = merkle.Frontier(size, tree.subtree_hashes(joined) if joined else ())
        event.hashes = frontier.add(merkle.leaf_hash(event.encode()))
        event.save(force_insert=True)
        EventFile.objects.bulk_create(EventFile(event=event, path=storable(path)) for path in event.files)
    return event
