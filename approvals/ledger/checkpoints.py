"""Signing the ledger as it stands."""

import os
import threading
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction

from approvals.ledger import tree
from approvals.ledger.append import writing
from approvals.ledger.keys import signer
from approvals.ledger.models import Checkpoint
from approvals.ledger.signing import SignedRoot


def checkpoint() -> Checkpoint:
    """Takes no lock and writes nothing if this host has signed the newest event already."""
    signing, size = signer(), tree.size()
    if existing := Checkpoint.objects.filter(size=size, key=signing.key).first():
        return existing
    signed = SignedRoot.sign(signing, size, tree.root(size))
    with writing():
        # A witness that the database no longer agrees with is evidence, and stays.
        if all(old.size <= size and tree.root(old.size).hex() == old.root for old in witnessed()):
            transaction.on_commit(lambda: _witness(signed), robust=True)
        return Checkpoint.objects.create(**signed._asdict())


def witness_path() -> Path:
    """The newest checkpoint is also kept outside the database, where cutting the ledger short does not reach it."""
    return Path(settings.HOME, f"{Path(connection.settings_dict['NAME']).name}.checkpoint")


def witnessed() -> list[SignedRoot]:
    path = witness_path()
    return SignedRoot.all_in(path.read_text()) if path.exists() else []


def _witness(signed: SignedRoot) -> None:
    draft = witness_path().with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    draft.write_text(f"{signed}\n")
    draft.replace(witness_path())
