"""What a person at the terminal tells a verifying command to trust."""

import re
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from approvals.errors import Invalid
from approvals.ledger.keys import signer
from approvals.ledger.signing import KEY_PATTERN, SignedRoot


def add_key_option(parser: ArgumentParser) -> None:
    help = "a public key to trust, or a file of them; may be repeated (default: this home's key)"
    parser.add_argument("--key", action="append", default=[], help=help)


def trusted_keys(arguments: Sequence[str]) -> set[str]:
    keys = set()
    for argument in arguments:
        found = re.findall(KEY_PATTERN, _text(argument))
        if not found:
            raise Invalid("--key takes what `autoplatform audit key` prints, or a file that holds it.")
        keys.update(found)
    return keys or {signer().key}


def trusted_checkpoints(arguments: Sequence[str]) -> frozenset[SignedRoot]:
    checkpoints = set()
    for argument in arguments:
        found = SignedRoot.all_in(_text(argument))
        if not found:
            raise Invalid("--checkpoint takes what `autoplatform audit checkpoint` prints, or a file that holds it.")
        checkpoints.update(found)
    return frozenset(checkpoints)


def _text(argument: str) -> str:
    """The text itself, or the lines that name a key in the file of that name: it may be a whole export."""
    with suppress(OSError), Path(argument).open(errors="replace") as file:
        return "".join(line for line in file if "ed25519:" in line)
    return argument
