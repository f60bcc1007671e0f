"""The one way to change the state of a run or a phase: row, ledger event and queue message in one transaction."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from approvals.errors import Conflict
from approvals.ledger.actors import SYSTEM, Actor
from approvals.ledger.append import record, writing
from runs.models import Artifact, Phase, Run
from runs.models.leased import Leased
from runs.text import storable

NEXT_STATES: dict[type[Leased], dict[str, set[str]]] = {
    Run: {
        "queued": {"running", "waiting", "failed", "cancelled"},
        "running": {"waiting", "succeeded", "failed", "cancelled"},
        "waiting": {"queued", "failed", "cancelled"},
        "failed": {"queued", "waiting"},
    },
    Phase: {
        "pending": {"queued", "blocked", "cancelled"},
        "queued": {"running", "pending", "failed", "cancelled"},
        "running": {"waiting", "succeeded", "failed", "cancelled"},
        "waiting": {"pending", "failed", "cancelled"},
        "failed": {"pending"},
        "blocked": {"pending"},
        "cancelled": {"pending"},
    },
}
FINISHED = ("succeeded", "failed", "cancelled", "blocked")
# Fields whose new values go into the event as they are.
_ON_RECORD = ("state", "stage", "reason", "base", "head", "commit", "wave")


def move(
    row: Leased,
    event: str,
    actor: Actor = SYSTEM,
    *,
    facts: Mapping[str, Any] | None = None,
    files: Sequence[str] = (),
    **fields: Any,
) -> None:
    """Set fields of a row that was read under the write lock. Giving `due_at` asks for a worker."""
    with writing():
        data = {name: fields[name] for name in _ON_RECORD if name in fields} | row.identity() | dict(facts or {})
        if fields.get("detail"):
            fields["detail"] = storable(fields["detail"])
            data["detail"] = Artifact.store(fields["detail"]).digest
        if "state" in fields:
            fields |= _on_entering(row, fields["state"])
        for name, value in fields.items():
            setattr(row, name, value)
        row.save(update_fields=list(fields))
        note(row.owner, f"{row._meta.model_name}.{event}", actor, files=files, **data)
        if fields.get("due_at") and row.lease_until is None and fields["due_at"] <= timezone.now():
            send(row)


def move_phases(run: Run, phases: QuerySet[Phase], state: str, actor: Actor = SYSTEM, **fields: Any) -> None:
    """Change many phases that want no worker, with one event."""
    with writing():
        chosen = phases.filter(state__in=[old for old, allowed in NEXT_STATES[Phase].items() if state in allowed])
        if keys := list(chosen.values_list("key", flat=True)):
            chosen.update(state=state, due_at=None, finished_at=timezone.now() if state in FINISHED else None, **fields)
            note(run, f"phases.{state}", actor, phases=keys, state=state)


def note(run: Run, kind: str, actor: Actor = SYSTEM, *, files: Sequence[str] = (), **data: Any) -> None:
    """Put something that happened in a run on the ledger."""
    record(kind, actor, run=run.id, project=run.project.name, files=files, **data)


def send(row: Leased) -> None:
    """The message only names the row, so it may be lost, late or doubled."""
    if not row.owner.attended:
        async_task("runs.tasks.advance", row._meta.model_name, row.pk)


def _on_entering(row: Any, state: str) -> dict[str, Any]:
    if state == row.state:
        return {}
    if state not in NEXT_STATES[type(row)].get(row.state, ()):
        raise Conflict(f"{row} is {row.state} and cannot become {state}.")
    now = timezone.now()
    fields: dict[str, Any] = {"finished_at": now if state in FINISHED else None}
    if isinstance(row, Run):
        fields |= {"seconds": row.seconds_used, "running_since": now if state == Run.State.RUNNING else None}
    return fields
