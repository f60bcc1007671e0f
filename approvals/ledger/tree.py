"""Roots and proofs from the stored hashes, each in one query of O(log n) rows."""

from collections.abc import Sequence

from django.db.models import Max

from approvals.errors import Conflict
from approvals.ledger import merkle
from approvals.ledger.merkle import HASH_SIZE, Span
from approvals.ledger.models import Event


def size() -> int:
    return Event.objects.aggregate(size=Max("id"))["size"] or 0


def subtree_hashes(spans: Sequence[Span]) -> list[bytes]:
    parts = [merkle.complete_subtrees(span) for span in spans]
    ends = {end for part in parts for _, end in part}
    stored = dict(Event.objects.filter(id__in=ends).values_list("id", "hashes"))
    if missing := ends - stored.keys():
        raise Conflict(f"Event {min(missing)} is missing from the ledger. Run `autoplatform audit verify`.")

    def complete(start: int, end: int) -> bytes:
        offset = ((end - start).bit_length() - 1) * HASH_SIZE
        return bytes(stored[end][offset : offset + HASH_SIZE])

    return [merkle.fold([complete(*span) for span in part]) for part in parts]


def root(size: int) -> bytes:
    return subtree_hashes([(0, size)])[0]


def inclusion_proofs(numbers: Sequence[int], size: int) -> list[list[bytes]]:
    """For each of these events, the proof that it is among the first `size`."""
    paths = [merkle.inclusion_path(number - 1, size) for number in numbers]
    spans = list({span for path in paths for span in path})
    hashes = dict(zip(spans, subtree_hashes(spans), strict=True))
    return [[hashes[span] for span in path] for path in paths]


def consistency_proof(old_size: int, size: int) -> list[bytes]:
    return subtree_hashes(merkle.consistency_path(old_size, size))
