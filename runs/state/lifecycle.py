"""The turns in a run's life that both the engine and people's actions take. All run under the write lock."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from approvals.ledger.actors import SYSTEM, Actor
from approvals.ledger.checkpoints import checkpoint
from approvals.notifications import notify
from approvals.requests import open_request, withdraw
from runs.models import Attempt, ModelCall, Phase, Run
from runs.state.leases import revoke
from runs.state.outcomes import Ask
from runs.state.transitions import move, move_phases, note


def wake(run: Run, event: str, actor: Actor, **fields: Any) -> None:
    move(
        run,
        event,
        actor,
        state=Run.State.QUEUED,
        due_at=timezone.now(),
        reason="",
        detail="",
        crashes=0,
        reworks=0,
        **fields,
    )


def ask(run: Run, question: Ask, actor: Actor = SYSTEM) -> None:
    policy = run.policy
    request = open_request(
        kind=question.kind,
        run=run.id,
        project=run.project.name,
        title=question.title,
        reasons=question.reasons,
        facts=question.facts,
        details=question.details,
        # Whoever set a follow-up off, and worded part of its goal, counts as its submitter.
        submitter=(run.follows or run).submitter if actor == SYSTEM else actor,
        self_approval=policy.self_approval,
        required=policy.approvals_required,
        approvers=policy.approvers,
        expires_in=timedelta(hours=policy.approval_hours),
    )
    fields = {"state": Run.State.WAITING, "reason": f"{question.kind}_approval", "detail": "\n".join(question.reasons)}
    move(run, "waiting", actor, facts={"request": request.pk}, due_at=None, **fields, **question.fields)


def hold(run: Run, reason: str, detail: str, actor: Actor = SYSTEM) -> None:
    """Wait for a person to resume the run."""
    move(run, "waiting", actor, state=Run.State.WAITING, reason=reason, detail=detail, due_at=None)
    notify("run.waiting", project=run.project.name, run=run.id, title=f"{run} waits: {run.title}", body=run.detail)


def end(run: Run, state: Run.State, reason: str, detail: str, actor: Actor = SYSTEM, **fields: Any) -> None:
    if state != Run.State.SUCCEEDED:
        interrupt(run)
        withdraw(run.id, actor)
        move_phases(run, run.phases.all(), Phase.State.CANCELLED, actor)
    move(run, str(state), actor, state=state, reason=reason, detail=detail, due_at=None, **fields)
    notify(f"run.{state}", project=run.project.name, run=run.id, title=f"{run} {state}: {run.title}", body=run.detail)
    if run.submitter_kind == "outside" and (issue := run.issues.first()):
        run.issues.filter(pk=issue.pk).update(due_at=timezone.now())
    checkpoint()  # a terminal has no sweep to sign what it wrote


def interrupt(run: Run) -> None:
    """Stop every worker on the run. Their sandboxes die within a pulse of the lease."""
    revoke(Run.objects.filter(pk=run.pk))
    revoke(run.phases.all())
    run.lease_until = None
    mark_interrupted(run)


def mark_interrupted(row: Run | Phase) -> None:
    """Close what a worker that is gone left open."""
    calls = row.calls.filter(state=ModelCall.State.RESERVED)
    attempts = Attempt.objects.filter(outcome=Attempt.Outcome.RUNNING)
    attempts = attempts.filter(phase=row) if isinstance(row, Phase) else attempts.filter(phase__run=row)
    calls.update(state=ModelCall.State.LOST)
    for attempt in attempts.select_related("phase"):
        Attempt.objects.filter(pk=attempt.pk).update(outcome=Attempt.Outcome.INTERRUPTED)
        note(
            row.owner,
            "attempt.interrupted",
            phase=attempt.phase.key,
            attempt=attempt.number,
            candidate=attempt.candidate,
        )
