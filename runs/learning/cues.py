"""An inverted index in plain tables, which works alike on both databases.

A look-up reads a bounded number of rows for each cue, so its cost does not grow with the table.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable

from django.db import connection

from runs.models import CapabilityCue, PatternCue

# The scope of promoted patterns; no project has this id.
EVERYWHERE = 0
ROWS_PER_CUE, MOST_CANDIDATES = 50, 60


def key(scope: int, cue: str) -> int:
    digest = hashlib.blake2b(f"{scope} {cue}".encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def candidates(index: type[PatternCue | CapabilityCue], keys: Iterable[int]) -> list[int]:
    """The ids of the rows that share the most and the rarest cues. Of a common cue, only the newest rows count."""
    # The ORM cannot limit the parts of a union on SQLite.
    part = f"SELECT key, row_id FROM {index._meta.db_table} WHERE key = %s ORDER BY row_id DESC LIMIT {ROWS_PER_CUE}"
    wanted = list(set(keys))
    if not wanted:
        return []
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join(f"SELECT * FROM ({part}) AS p{n}" for n in range(len(wanted))), wanted)
        found = cursor.fetchall()
    sizes = Counter(cue for cue, _ in found)
    weights: dict[int, float] = {}
    for cue, row in found:
        weights[row] = weights.get(row, 0) + sizes[cue] ** -0.5
    return sorted(weights, key=lambda row: (weights[row], row), reverse=True)[:MOST_CANDIDATES]
