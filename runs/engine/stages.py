"""Taking a run through its stages: run the stage's step, and record its outcome."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from django.utils import timezone

from runs.engine.failures import guarded
from runs.learning import hooks as learning
from runs.models import Phase, Run
from runs.specs.plans import PhaseSpec
from runs.state import lifecycle, rollout
from runs.state.leases import Lease
from runs.state.outcomes import Ask, Done, Fail, Hold, Later, Next, Outcome, Planned, Rework
from runs.state.transitions import move
from runs.steps.deliver.release import release
from runs.steps.deliver.step import deliver
from runs.steps.estimate import estimate
from runs.steps.plan import plan
from runs.steps.preflight import preflight
from runs.steps.revert import revert
from runs.steps.verify import verify
from runs.steps.wind_up import wind_up
from runs.work.workbench import Workbench

Stage = Run.Stage
STEPS: dict[str, Callable[[Workbench], Outcome]] = {
    Stage.PREFLIGHT: preflight,
    Stage.PLAN: plan,
    Stage.ESTIMATE: estimate,
    Stage.REVERT: revert,
    Stage.VERIFY: verify,
    Stage.DELIVER: deliver,
    Stage.RELEASE: release,
    Stage.WIND_UP: wind_up,
}
# Reworks that the engine orders by itself, between one person's word and the next.
MOST_REWORKS = 3


def work_on_run(lease: Lease[Run]) -> None:
    run = lease.row
    if run.state == Run.State.QUEUED or run.stage == Stage.BUILD:
        with lease.writing():
            if run.state == Run.State.QUEUED:
                move(run, "started", state=Run.State.RUNNING)
            _build_if_ready(lease)
    while run.lease_until:
        bench = Workbench(run, lease)
        timed = run.stage not in (Stage.DELIVER, Stage.RELEASE, Stage.WIND_UP)
        outcome = guarded(bench, partial(STEPS[run.stage], bench), timed=timed)
        learning.after_step(bench, outcome)
        with lease.writing():
            _record(lease, outcome)
            _build_if_ready(lease)


def _build_if_ready(lease: Lease[Run]) -> None:
    """In the build stage the phases are the work, and the run holds no worker."""
    run = lease.row
    if run.stage == Stage.BUILD and run.lease_until:
        lease.release()
        if not run.phases.exists():
            rollout.add_phases(run, [PhaseSpec(key="main", goal=run.goal)], Phase.Kind.WHOLE)
        rollout.roll_out(run)


def _record(lease: Lease[Run], outcome: Outcome) -> None:
    run = lease.row
    match outcome:
        case Next(event, stage, fields, facts):
            move(run, event, facts=facts, stage=stage, crashes=0, **fields)
        case Planned(phases, model):
            rollout.add_phases(run, phases, Phase.Kind.PART)
            move(run, "planned", facts={"phases": len(phases)}, stage=Stage.ESTIMATE, planned_by=model)
        case Rework():
            _rework(run, outcome)
        case Later(seconds):
            lease.release(timezone.now() + timedelta(seconds=seconds))
        case Ask():
            lease.release()
            lifecycle.ask(run, outcome)
        case Hold(reason, detail):
            lease.release()
            lifecycle.hold(run, reason, detail)
        case Fail(reason, detail):
            lease.release()
            early = run.stage == Stage.PREFLIGHT and reason != "budget_exhausted"
            lifecycle.end(run, Run.State.FAILED, "preflight_failed" if early else reason, detail)
        case Done(commit, detail):
            lease.release()
            lifecycle.end(run, Run.State.SUCCEEDED, "", detail, commit=commit)


def _rework(run: Run, rework: Rework) -> None:
    if run.reworks >= MOST_REWORKS:
        detail = f"The result was sent back to the builder {MOST_REWORKS} times. {rework.feedback}"
        move(run, "gave_up", stage=Stage.WIND_UP, reason="attempts_exhausted", detail=detail, commit="")
    else:
        rollout.add_rework(run, rework.feedback, rework.failing)
        move(run, "sent_back", stage=Stage.BUILD, commit="", reworks=run.reworks + 1, **rework.fields)
