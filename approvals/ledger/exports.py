"""The ledger as JSON Lines: each event's own bytes with its hash added, and a signed checkpoint on the last line."""

import re
from binascii import hexlify, unhexlify
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from approvals.ledger.checkpoints import checkpoint, witnessed
from approvals.ledger.encoding import VERSION
from approvals.ledger.merkle import HASH_SIZE
from approvals.ledger.signing import SignedRoot
from approvals.ledger.stored import stored_checkpoints, stored_entries
from approvals.ledger.verification import Broken, Entry, Trust, Walk

_LONGEST_LINE = 16 * 1024 * 1024
_OPENING = re.compile(rb'\{"v":%d,"id":(\d{1,18}),' % VERSION)
_CLOSING = re.compile(rb',"hash":"([0-9a-f]{64})"\}')
_CLOSING_SIZE = len(b',"hash":""}') + 2 * HASH_SIZE
_CHECKPOINT = b'{"checkpoint":"%s"}'


def event_line(content: bytes, hashes: bytes) -> bytes:
    return b'%s,"hash":"%s"}\n' % (content[:-1], hexlify(hashes[:HASH_SIZE]))


def export_lines(actor: Actor) -> Iterator[bytes]:
    """Verifies as it goes, and raises Broken rather than end a false history with a signature."""
    with writing():
        record("ledger.exported", actor)
        witness, signed = witnessed(), checkpoint()
    walk = Walk(Trust([signed.key], frozenset(witness)))
    for _, content, hashes in walk.follow(stored_entries(signed.size), stored_checkpoints(signed.pk), None):
        yield event_line(content, hashes)
    yield _CHECKPOINT % str(signed).encode() + b"\n"


def verify_export(file: BinaryIO, trust: Trust) -> Walk:
    walk, closing = Walk(trust), list[SignedRoot]()
    deque(walk.follow(_entries(file, closing), (), HASH_SIZE), maxlen=0)
    if not closing:
        raise Broken(f"The file was cut short after event {walk.tree.size}: its checkpoint is missing.")
    walk.compare(closing[0])
    if walk.vouched() < walk.tree.size:
        raise Broken(
            f"Event {walk.vouched() + 1} and all after it are signed only by {closing[0].key}, which is not trusted. "
            "Pass --key with what `autoplatform audit key` prints on the host that made the export."
        )
    return walk


def _entries(file: BinaryIO, closing: list[SignedRoot]) -> Iterator[Entry]:
    number = 0
    for raw in iter(partial(file.readline, _LONGEST_LINE), b""):
        line = raw.strip() if number else raw.removeprefix(BOM_UTF8).strip()
        if not line:
            continue
        if closing:
            raise Broken(f"Event {number + 1} is not signed: the file goes on after its checkpoint.")
        if (start := _OPENING.match(line)) and (end := _CLOSING.fullmatch(line[-_CLOSING_SIZE:])):
            number = int(start[1])
            yield number, line[:-_CLOSING_SIZE] + b"}", unhexlify(end[1])
            continue
        closing += SignedRoot.all_in(line.decode(errors="replace"))
        if not closing or line != _CHECKPOINT % str(closing[0]).encode():
            raise Broken(
                f"Event {number + 1} cannot be read: its line is not one that `audit export` writes. "
                "Give the file as it was exported, since reformatting changes what was signed."
            )
