"""This host's signing key."""

import os
import secrets
import tempfile
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from approvals.errors import Invalid
from approvals.ledger.signing import Signer

VARIABLE = "AUTOPLATFORM_SIGNING_KEY"


def signer() -> Signer:
    path = settings.HOME / "signing-key"
    given = os.environ.get(VARIABLE)
    if not given and not path.exists():
        _create(path)
    try:
        return Signer(b64decode((given or path.read_text()).strip(), validate=True))
    except ValueError:
        source = VARIABLE if given else path
        raise Invalid(f"{source} must hold 32 bytes in base64, such as `openssl rand -base64 32` prints.") from None


def _create(path: Path) -> None:
    """Of several processes that start at once, one links its key into place, whole, and all use that one."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(b64encode(secrets.token_bytes(32)))
        draft.flush()
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)
