"""Verifying the ledger in the database."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator

from django.db import connection
from django.db.models import Max

from approvals.ledger import tree
from approvals.ledger.checkpoints import witness_path, witnessed
from approvals.ledger.encoding import encode, storable
from approvals.ledger.models import Checkpoint, EventFile
from approvals.ledger.signing import SignedRoot
from approvals.ledger.verification import Broken, Entry, Trust, Walk

_BATCH = 2000
# Plain SQL, with the time as text: making a model and a datetime for each row would take most of the time.
_AT = {
    "sqlite": "replace(at, ' ', 'T')",
    "postgresql": """replace(to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US'), '.000000', '')""",
}
_SELECT = (
    "SELECT id, {at}, kind, actor_kind, actor, run, project, files_json, data_json, hashes"
    " FROM ledger_event WHERE id > %s AND id <= %s ORDER BY id LIMIT %s"
)


def verify_database(trust: Trust) -> Walk:
    witness = witnessed()
    walk = Walk(Trust(trust.keys, trust.checkpoints | set(witness)))
    # Checkpoints are chosen before the size is read, so that none is of events that came during the walk.
    checkpoints = stored_checkpoints(Checkpoint.objects.aggregate(last=Max("id"))["last"] or 0)
    try:
        deque(walk.follow(stored_entries(tree.size()), checkpoints, None), maxlen=0)
    except Broken as broken:
        if witness and witness[0].size >= walk.tree.size:
            broken.add_note(f"If you restored an older database on purpose, delete {witness_path()}.")
        raise
    return walk


def stored_checkpoints(last_id: int) -> Iterator[SignedRoot]:
    rows = Checkpoint.objects.filter(id__lte=last_id).order_by("size").values_list(*SignedRoot._fields)
    return map(SignedRoot._make, rows.iterator(_BATCH))


def stored_entries(size: int) -> Iterator[Entry]:
    last = -(2**63)  # so that a row slipped in before the first is seen
    while True:
        with connection.cursor() as cursor:
            cursor.execute(_SELECT.format(at=_AT[connection.vendor]), [last, size, _BATCH])
            rows = cursor.fetchall()
        if not rows:
            return
        indexed = _indexed_files(last, rows[-1][0])
        for last, at, kind, actor_kind, actor, run, project, files, data, hashes in rows:
            try:
                content = encode(last, at, kind, actor_kind, actor, run, project, files, data)
            except TypeError:  # SQLite lets any column hold anything
                raise Broken(f"Event {last} was altered: a column holds something other than text.") from None
            yield last, content, hashes
            if (files != "[]" or last in indexed) and not _same_files(files, indexed[last]):
                raise Broken(f"Event {last} was altered: the index of files does not agree with it.")


def _indexed_files(after: int, last: int) -> dict[int, set[str]]:
    paths = defaultdict(set)
    for event, path in EventFile.objects.filter(event__gt=after, event__lte=last).values_list("event", "path"):
        paths[event].add(path)
    return paths


def _same_files(files: str, indexed: set[str]) -> bool:
    try:
        return set(map(storable, json.loads(files))) == indexed
    except ValueError:
        return False
