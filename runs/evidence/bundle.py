"""A run's evidence bundle, and its verification with a public key alone. No database and no network."""

import json
from base64 import b64decode, b64encode
from collections.abc import Collection
from hashlib import sha1, sha256
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from approvals.ledger import merkle
from approvals.ledger.encoding import canonical
from approvals.ledger.signing import SignedRoot, Signer, signed_by
from approvals.ledger.verification import Broken

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:autoplatform:evidence:v1"
PAYLOAD_TYPE = "application/vnd.in-toto+json"


class Signature(BaseModel):
    keyid: str
    sig: str


class Envelope(BaseModel):
    """A DSSE envelope around an in-toto statement."""

    payloadType: str
    payload: str
    signatures: list[Signature]

    @classmethod
    def around(cls, statement: dict[str, Any], signer: Signer) -> Self:
        envelope = cls(
            payloadType=PAYLOAD_TYPE, payload=b64encode(canonical(statement).encode()).decode(), signatures=[]
        )
        envelope.signatures.append(Signature(keyid=signer.key, sig=signer.sign(envelope.signed_bytes())))
        return envelope

    def signed_bytes(self) -> bytes:
        kind, payload = self.payloadType.encode(), b64decode(self.payload, validate=True)
        return b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload)

    def statement(self, keys: Collection[str]) -> dict[str, Any]:
        message = self.signed_bytes()
        if any(signed_by(key, message, signature.sig) for key in keys for signature in self.signatures):
            return dict(json.loads(b64decode(self.payload)))
        if any(signature.keyid in keys for signature in self.signatures):
            raise Broken("The statement was altered: its signature does not hold.")
        raise Broken("No trusted key signed the statement. Pass --key with what `autoplatform audit key` prints there.")


class ProvenEvent(BaseModel):
    event: str = Field(description="The event's exact bytes, which are the leaf.")
    proof: list[str] = Field(description="The RFC 6962 inclusion proof, in hex.")


class Bundle(BaseModel):
    version: Literal[1]
    envelope: Envelope
    commit: str | None = Field(description="The git commit object, in base64.")
    events: list[ProvenEvent]
    artifacts: dict[str, str] = Field(description="The texts that the events name, by SHA-256.")

    def dump(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


def verify_bundle(bundle: Bundle, keys: Collection[str]) -> dict[str, Any]:
    """The statement, once all else in the bundle is shown to be what it names. Raises Broken."""
    try:
        statement = bundle.envelope.statement(keys)
        predicate = statement["predicate"]
        _check_events(bundle, predicate)
        _check_artifacts(bundle, predicate["artifacts"])
        _check_commit(bundle, statement["subject"][0]["digest"])
    except ValueError:
        raise Broken("The bundle was altered: some of its base64 or hex cannot be read.") from None
    return statement


def _check_events(bundle: Bundle, predicate: dict[str, Any]) -> None:
    [checkpoint] = SignedRoot.all_in(predicate["checkpoint"])
    numbers, root = predicate["events"], bytes.fromhex(checkpoint.root)
    for number, proven in zip(numbers, bundle.events, strict=False):
        leaf, proof = merkle.leaf_hash(proven.event.encode()), [bytes.fromhex(node) for node in proven.proof]
        if not merkle.includes(root, checkpoint.size, number - 1, leaf, proof):
            raise Broken(f"Event {number} is missing or altered: the checkpoint does not include what stands there.")
    if len(numbers) != len(bundle.events):
        raise Broken(f"The statement names {len(numbers)} events, but the bundle holds {len(bundle.events)}.")


def _check_artifacts(bundle: Bundle, digests: list[str]) -> None:
    if odd := bundle.artifacts.keys() ^ set(digests):
        raise Broken(f"Artifact {min(odd)} was {'added' if min(odd) in bundle.artifacts else 'removed'}.")
    for digest, text in bundle.artifacts.items():
        if sha256(text.encode()).hexdigest() != digest:
            raise Broken(f"Artifact {digest} was altered.")


def _check_commit(bundle: Bundle, subject: dict[str, str]) -> None:
    found = None
    if bundle.commit is not None:
        content = b64decode(bundle.commit, validate=True)
        found = sha1(b"commit %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
    if found != subject.get("gitCommit"):
        raise Broken("The commit in the bundle is not the one that the statement is about.")
