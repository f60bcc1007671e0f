"""Ed25519 keys and signed tree roots, as short texts that survive a commit message. No Django."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from typing import NamedTuple

KEY_PATTERN = r"ed25519:[A-Za-z0-9+/]{43}="
_CHECKPOINT = re.compile(rf"v1\s+(\d{{1,18}})\s+([0-9a-f]{{64}})\s+({KEY_PATTERN})\s+([A-Za-z0-9+/]{{86}}==)")


class Signer:
    def __init__(self, seed: bytes) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.key = "ed25519:" + b64encode(self._private.public_key().public_bytes_raw()).decode()

    def sign(self, message: bytes) -> str:
        return b64encode(self._private.sign(message)).decode()


def signed_by(key: str, message: bytes, signature: str) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        public = Ed25519PublicKey.from_public_bytes(b64decode(key.removeprefix("ed25519:"), validate=True))
        public.verify(b64decode(signature, validate=True), message)
    except (InvalidSignature, ValueError):
        return False
    return True


class SignedRoot(NamedTuple):
    """A checkpoint: this key says that the ledger's first `size` events have this root."""

    size: int
    root: str
    key: str
    signature: str

    @classmethod
    def sign(cls, signer: Signer, size: int, root: bytes) -> SignedRoot:
        draft = cls(size, root.hex(), signer.key, "")
        return draft._replace(signature=signer.sign(draft.message()))

    @classmethod
    def all_in(cls, text: str) -> list[SignedRoot]:
        return [cls(int(size), root, key, signature) for size, root, key, signature in _CHECKPOINT.findall(text)]

    def message(self) -> bytes:
        return f"autoplatform ledger checkpoint v1\n{self.size}\n{self.root}\n{self.key}\n".encode()

    def is_genuine(self) -> bool:
        """Whether the key that it names signed it. Whether to trust that key is the caller's question."""
        return signed_by(self.key, self.message(), self.signature)

    def __str__(self) -> str:
        return f"v1 {self.size} {self.root} {self.key} {self.signature}"
