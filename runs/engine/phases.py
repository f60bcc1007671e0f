"""The loop of a phase: attempt, feed the failure back, attempt again; then integrate what was accepted."""

import time
from functools import partial
from typing import Any

from django.utils import timezone

from runs.engine.attempts import attempt_round, store_round
from runs.engine.failures import guarded
from runs.learning import hooks as learning
from runs.models import Attempt, Phase, Run
from runs.state import lifecycle, rollout
from runs.state.leases import Lease
from runs.state.outcomes import Fail
from runs.state.transitions import move
from runs.steps.integrate import Clash, integrate
from runs.work.briefing import Assignment, assignment_of, met_by_earlier_phases
from runs.work.workbench import Workbench

# The same result this many times is a loop.
MOST_REPEATS = 3


def work_on_phase(lease: Lease[Phase]) -> None:
    phase = lease.row
    if phase.state == Phase.State.QUEUED:
        with lease.writing():
            move(phase, "started", state=Phase.State.RUNNING, base=phase.base or _current(phase).head)
    while phase.lease_until:
        phase.run = _current(phase)
        if phase.run.state not in Run.ACTIVE and not phase.accepted:  # paused
            with lease.writing():
                lease.release(timezone.now())
            return
        bench = Workbench(phase.run, lease, phase)
        if failure := guarded(bench, partial(_step, bench, lease)):
            with lease.writing():
                finish(lease, Phase.State.FAILED, reason=failure.reason, detail=failure.detail)


def finish(lease: Lease[Phase], state: Phase.State, **fields: Any) -> None:
    phase = lease.row
    lease.release()
    if state == Phase.State.FAILED:
        lifecycle.mark_interrupted(phase)
    move(phase, str(state), state=state, **fields)
    learning.phase_ended(phase)
    rollout.phase_ended(_current(phase), phase)


def _current(phase: Phase) -> Run:
    """The run as it is now: other phases move its head, and people pause it."""
    return Run.objects.select_related("project", "version").get(pk=phase.run_id)


def _step(bench: Workbench, lease: Lease[Phase]) -> None:
    started = time.monotonic()
    assignment = assignment_of(bench, lease.row)
    if lease.row.accepted is None:
        _attempt(bench, lease, assignment, started)
    if lease.row.accepted and lease.row.lease_until:
        _integrate(bench, lease, assignment, lease.row.accepted)


def _attempt(bench: Workbench, lease: Lease[Phase], assignment: Assignment, started: float) -> None:
    phase = lease.row
    history = list(phase.attempts.filter(chosen=True, base=phase.base).order_by("id"))
    attempts = attempt_round(bench, assignment, bench.provider(_builder(bench, phase)), history)
    best = attempts[0]
    needless = best.outcome == Attempt.Outcome.UNUSABLE and met_by_earlier_phases(bench, assignment)
    with lease.writing():
        store_round(bench, attempts)
        if len(attempts) < bench.policy.candidates:
            lifecycle.mark_interrupted(phase)
        phase.attempts_made, phase.crashes = best.number, 0
        phase.seconds += time.monotonic() - started
        phase.accepted = best if best.outcome == Attempt.Outcome.ACCEPTED else None
        phase.save(update_fields=["attempts_made", "crashes", "seconds", "accepted"])
        if best.outcome == Attempt.Outcome.HANDED_OVER:
            finish(lease, Phase.State.WAITING, reason="handed_over", detail=best.feedback)
        elif not phase.accepted and (failure := _reason_to_stop(bench, phase, [*history, best])):
            if needless:
                finish(lease, Phase.State.SUCCEEDED, detail="Its tests passed already, and its builder made no edit.")
            else:
                finish(lease, Phase.State.FAILED, reason=failure.reason, detail=failure.detail)


def _builder(bench: Workbench, phase: Phase, *, last: bool = False) -> str | None:
    """The provider for the next attempt, or for the last one that is allowed."""
    policy = bench.policy
    ladder = [phase.spec.builder or policy.builder, *policy.escalate_to]
    failures = _allowance(bench, phase) - 1 + phase.attempts_forgiven if last else phase.attempts_made
    return ladder[min(failures // policy.escalate_after, len(ladder) - 1)]


def _allowance(bench: Workbench, phase: Phase) -> int:
    return phase.spec.max_attempts or bench.policy.max_attempts


def _reason_to_stop(bench: Workbench, phase: Phase, history: list[Attempt]) -> Fail | None:
    last = history[-1]
    counted = [attempt for attempt in history if attempt.number > phase.attempts_forgiven]
    repeats = sum((attempt.fingerprint, attempt.model) == (last.fingerprint, last.model) for attempt in counted)
    ending = f"The last attempt: {last.get_outcome_display().lower()}.\n{last.feedback}"
    if repeats >= MOST_REPEATS and bench.provider(_builder(bench, phase, last=True)).model == last.model:
        return Fail("stuck", f"The builder gave the same result {repeats} times. {ending}")
    if len(counted) >= _allowance(bench, phase):
        return Fail("attempts_exhausted", f"No attempt of {len(counted)} was accepted. {ending}")
    return None


def _integrate(bench: Workbench, lease: Lease[Phase], assignment: Assignment, accepted: Attempt) -> None:
    """The merge is tested once. If the head moves during that test, only a conflict stops it: the final tree is
    tested in full, and waiting for a still head would never end in a busy plan."""
    phase, tested = lease.row, False
    while True:
        head = Run.objects.values_list("head", flat=True).get(pk=phase.run_id)
        result = integrate(bench, assignment, accepted, head, test=not tested)
        tested = head != accepted.base
        with lease.writing():
            run = _current(phase)
            if isinstance(result, Clash):
                fresh: dict[str, Any] = {"attempts_forgiven": phase.attempts_made, "guidance": [result.feedback]}
                return move(phase, "clashed", base=run.head, accepted=None, **fresh)
            if run.head == head:
                move(run, "advanced", facts={"phase": phase.key}, head=result)
                return finish(lease, Phase.State.SUCCEEDED, commit=result)
