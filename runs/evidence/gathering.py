"""Making a run's evidence bundle. What it states comes from the ledger, not from rows that could have been edited."""

import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from approvals.errors import Conflict
from approvals.ledger import tree
from approvals.ledger.actors import Actor
from approvals.ledger.checkpoints import checkpoint
from approvals.ledger.keys import signer
from approvals.ledger.models import Event
from approvals.ledger.verification import Broken
from approvals.roles import Role, require
from runs.delivery.repository import RepositoryError
from runs.evidence.bundle import PREDICATE_TYPE, STATEMENT_TYPE, Bundle, Envelope, ProvenEvent, verify_bundle
from runs.models import Artifact, Run
from runs.state.transitions import note
from runs.work import mirrors

Item = TypeVar("Item")
_DIGEST = re.compile(r'"([0-9a-f]{64})"')
_BATCH = 500  # a query takes only so many values


def export_bundle(actor: Actor, run: Run) -> Bundle:
    require(actor, Role.AUDITOR, project=run.project.name)
    note(run, "evidence.exported", actor)
    signed, signing = checkpoint(), signer()
    events = list(Event.objects.filter(run=run.id, id__lte=signed.size).order_by("id"))
    policy = _policy_event(run)
    events = sorted([*events, *policy], key=lambda event: event.id)
    artifacts, account = _artifacts(events), _account(events)
    subject, commit = _subject(run, account)
    predicate = {"run": run.id, "project": run.project.name, **account, "checkpoint": str(signed)}
    predicate |= {"events": [event.id for event in events], "artifacts": sorted(artifacts)}
    statement = {"_type": STATEMENT_TYPE, "subject": [subject], "predicateType": PREDICATE_TYPE, "predicate": predicate}
    envelope = Envelope.around(statement, signing)
    bundle = Bundle(
        version=1, envelope=envelope, commit=commit, events=proven(events, signed.size), artifacts=artifacts
    )
    try:
        verify_bundle(bundle, [signing.key])
    except Broken as broken:
        raise Conflict(f"{broken} Run `autoplatform audit verify`.") from None
    return bundle


def proven(events: Sequence[Event], size: int) -> list[ProvenEvent]:
    return [
        ProvenEvent(event=event.encode().decode(), proof=[node.hex() for node in proof])
        for batch in _batches(events)
        for event, proof in zip(batch, tree.inclusion_proofs([event.id for event in batch], size), strict=True)
    ]


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))


def _policy_event(run: Run) -> list[Event]:
    adoptions = Event.objects.filter(kind="policy.adopted", project=run.project.name)
    return [event for event in adoptions if event.data["version"] == run.version.number]


def _artifacts(events: Sequence[Event]) -> dict[str, str]:
    """Those that have been purged are left out; the events still name them."""
    digests = sorted({digest for event in events for digest in _DIGEST.findall(event.data_json)})
    kept = Artifact.objects.exclude(compressed=None)
    return {artifact.digest: artifact.text for batch in _batches(digests) for artifact in kept.filter(pk__in=batch)}


def _account(events: Sequence[Event]) -> dict[str, Any]:
    """The run in brief. Texts are given by their digests."""

    def of_kind(prefix: str) -> list[Event]:
        return [event for event in events if event.kind.startswith(prefix)]

    latest = {name: value for event in of_kind("run.") for name, value in event.data.items()}
    submitted, calls = of_kind("run.submitted")[0], of_kind("call.answered")
    return {
        "goal": submitted.data["goal"],
        "submitter": {"kind": submitted.actor_kind, "name": submitted.actor},
        "policy": [event.data for event in of_kind("policy.adopted")],
        **{name: latest.get(name) or None for name in ("state", "reason", "base", "commit", "tree", "assessment")},
        "models": sorted({call.actor for call in calls}),
        "tokens": sum(call.data["tokens"] for call in calls),
        "attempts": [event.data | {"files": event.files} for event in of_kind("attempt.finished")],
        "decisions": [event.data | {"by": event.actor} for event in of_kind("approval.decided")],
        "deliveries": [event.data for event in of_kind("delivery.done")],
    }


def _subject(run: Run, account: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    """What the statement is about, and the commit object. A run with no result has only its goal."""
    if not (commit := account["commit"]):
        return {"name": "goal", "digest": {"sha256": account["goal"]}}, None
    repository = mirrors.repository_of(run.project)
    try:
        content = mirrors.tree_of(run, repository, commit).objects.read(commit)
    except RepositoryError as error:
        raise Conflict(str(error)) from None
    return {"name": run.project.name, "digest": {"gitCommit": commit}}, b64encode(content).decode()
