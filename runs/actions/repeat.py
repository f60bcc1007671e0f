"""Runs that are made from an earlier run: its reversal, and its replay."""

import json
from typing import Any

from approvals.errors import Conflict
from approvals.ledger.actors import Actor
from approvals.ledger.append import writing
from runs.actions.control import find_run
from runs.actions.submit import submit
from runs.models import Artifact, Delivery, ModelCall, Phase, Run
from runs.specs.plans import Plan
from runs.state import rollout


def revert(actor: Actor, run_id: str, **fields: Any) -> Run:
    """A new run that takes the change out again, with its own tests and approval."""
    original = find_run(run_id)
    if not original.deliveries.filter(kind=Delivery.Kind.MERGE, state=Delivery.State.DONE).exists():
        raise Conflict(f"{original} merged nothing, so there is nothing to revert.")
    if original.deliveries.filter(kind=Delivery.Kind.MERGE, state=Delivery.State.DONE, expected="").exists():
        raise Conflict(f"Other work was merged together with {original}. Submit the reversal as a goal.")
    plan = Plan(goal=f'Revert "{original.title}"\n\nThis reverts commit {original.commit}.')
    overrides = {"setup": original.setup.stored()}
    return submit(actor, original.project, plan, reverts=original, overrides=overrides, **fields)


def replay(actor: Actor, run_id: str, **fields: Any) -> Run:
    """A new run that is given the recorded replies, each phase on its recorded base, and must make the same tree."""
    original = find_run(run_id)
    phases = list(original.phases.filter(state=Phase.State.SUCCEEDED).exclude(accepted=None).order_by("finished_at"))
    if not original.commit or not phases:
        raise Conflict(f"{original} has no verified result of a builder to replay.")
    if original.purged:
        raise Conflict(f"The replies of {original} have been purged.")
    if original.calls.filter(role=ModelCall.Role.AGENT).exists():
        raise Conflict(f"An outside agent built {original}. Its exchanges can be read, but not replayed.")
    recording = Artifact.store(json.dumps({key: reply for phase in phases for key, reply in _replies(phase).items()}))
    limits = {"merge": "never", "token_cap": 10**12, "phase_token_cap": None, "time_cap": None, "phase_time_cap": None}
    overrides = {"setup": original.setup.stored(), "policy": original.policy.stored() | limits}
    plan = Plan(goal=original.goal, target_tests=original.target_tests)
    with writing():
        run = submit(
            actor,
            original.project,
            plan,
            force=True,
            replay_of=original,
            recording=recording,
            overrides=overrides,
            base=original.base,
            **fields,
        )
        _copy_phases(run, phases)
    return run


def _replies(phase: Phase) -> dict[str, dict[str, Any]]:
    calls = phase.calls.filter(state=ModelCall.State.ANSWERED, attempt__base=phase.base).select_related("reply")
    return {
        call.key: {"text": call.reply.text, "cut_off": call.cut_off} for call in calls.order_by("-id") if call.reply
    }


def _copy_phases(run: Run, phases: list[Phase]) -> None:
    """One after another, in the order in which they were integrated."""
    earlier = [[], *([phase.key] for phase in phases)]
    limits = {"max_attempts": 100, "token_cap": None, "time_cap": None}
    specs = [phase.spec.model_copy(update=limits | {"depends_on": earlier[n]}) for n, phase in enumerate(phases)]
    rollout.add_phases(run, specs, Phase.Kind.PART)
    for phase in phases:
        skipped = phase.attempts.filter(base=phase.base).earliest("number").number - 1
        copy = run.phases.filter(key=phase.key)
        copy.update(kind=phase.kind, base=phase.base, attempts_made=skipped, attempts_forgiven=skipped)
