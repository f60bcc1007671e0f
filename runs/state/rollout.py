"""Which phases run when: in order of dependency and tier, in growing waves that stop at the first sign of a pattern."""

from collections import Counter
from collections.abc import Sequence

from django.db.models import F, QuerySet
from django.utils import timezone

from approvals.ledger.actors import SYSTEM, Actor
from runs.models import Attempt, Phase, Run
from runs.specs.plans import MOST_PHASES, PhaseSpec
from runs.state import lifecycle
from runs.state.consent import facts_for
from runs.state.leases import revoke
from runs.state.outcomes import Ask
from runs.state.transitions import move, move_phases

WAVES = (1, 10, 25, 50, 100)
FAILURE_SHARE, FEWEST_FAILURES = 0.1, 2
# These say more about a failed plan than its failure rate does.
OUTSIDE_CAUSES = ("budget_exhausted", "provider_error", "preflight_failed")


def add_phases(run: Run, specs: Sequence[PhaseSpec], kind: Phase.Kind, guidance: Sequence[str] = ()) -> None:
    phases = Phase.objects.bulk_create(
        Phase(
            run=run,
            key=spec.key,
            kind=kind,
            spec_values=spec.stored(),
            tier=spec.tier,
            unmet=len(set(spec.depends_on)),
            guidance=list(guidance),
        )
        for spec in specs
    )
    ids, link = {phase.key: phase.pk for phase in phases}, Phase.needs.through
    link.objects.bulk_create(
        link(from_phase_id=ids[spec.key], to_phase_id=ids[name]) for spec in specs for name in set(spec.depends_on)
    )


def add_rework(run: Run, feedback: str, failing: Sequence[str] = ()) -> None:
    """One more phase, on top of the result so far. What the plan kept its phases to still holds."""
    specs = list(run.phases.values_list("spec_values", flat=True))
    limited = all(spec["allowed_paths"] for spec in specs)
    allowed = list(dict.fromkeys(path for spec in specs for path in spec["allowed_paths"])) if limited else []
    taken = {spec["key"] for spec in specs}
    key = next(name for number in range(1, len(taken) + 2) if (name := f"rework-{number}") not in taken)
    spec = PhaseSpec(key=key, goal=run.goal, target_tests=list(failing), allowed_paths=allowed)
    add_phases(run, [spec], Phase.Kind.REWORK, [feedback])
    restart_waves(run)


def reopen(run: Run, phases: QuerySet[Phase], actor: Actor) -> None:
    """Give phases that ended without success a fresh allowance of attempts."""
    fresh = {"reason": "", "detail": "", "crashes": 0, "attempts_forgiven": F("attempts_made")}
    move_phases(run, phases.exclude(state=Phase.State.QUEUED), Phase.State.PENDING, actor, **fresh)
    restart_waves(run)


def restart_waves(run: Run) -> None:
    run.phases.update(wave=None)
    run.wave = 0
    run.save(update_fields=["wave"])


def phase_ended(run: Run, phase: Phase) -> None:
    if phase.state == Phase.State.SUCCEEDED:
        phase.dependents.update(unmet=F("unmet") - 1)
    elif phase.state == Phase.State.FAILED:
        reached = [phase.pk]
        while reached := list(
            Phase.objects.filter(needs__in=reached, state=Phase.State.PENDING).values_list("pk", flat=True)
        ):
            move_phases(
                run,
                Phase.objects.filter(pk__in=reached),
                Phase.State.BLOCKED,
                detail=f"It depends on {phase.key}, which failed.",
            )
    if run.state == Run.State.RUNNING:  # one that is queued does this as it starts
        roll_out(run)


def roll_out(run: Run) -> None:
    """Queue the phases that may start. When none is left under way, the run moves on."""
    halted = _wave_has_failed(run)
    if halted:
        queued = run.phases.filter(state=Phase.State.QUEUED)
        revoke(queued)  # a worker may have claimed one, and be about to start it
        move_phases(run, queued, Phase.State.PENDING, wave=None)
    active = run.phases.filter(state__in=Phase.ACTIVE).count()
    waiting = list(run.phases.filter(state=Phase.State.WAITING).order_by("id"))
    if not halted and not waiting:
        active += _admit(run, active)
    if active:
        return
    if waiting and not halted:
        _ask_about_hand_overs(run, waiting)
    elif failed := list(run.phases.filter(state=Phase.State.FAILED).order_by("id")):
        reason, detail = _diagnose(run, failed, halted)
        move(run, "gave_up", stage=Run.Stage.WIND_UP, reason=reason, detail=detail, due_at=timezone.now())
    else:
        move(run, "built", stage=Run.Stage.VERIFY, due_at=timezone.now())


def _wave_size(wave: int) -> int:
    return WAVES[wave] if wave < len(WAVES) else MOST_PHASES


def _admit(run: Run, active: int) -> int:
    ready = list(
        run.phases.filter(state=Phase.State.PENDING, unmet=0).order_by("tier", "id")[
            : max(0, run.policy.max_parallel - active)
        ]
    )
    room = _wave_size(run.wave) - (run.phases.filter(wave=run.wave).count() if run.wave < len(WAVES) else 0)
    if ready and not room and not active:
        move(run, "wave_started", wave=run.wave + 1)
        room = _wave_size(run.wave)
    for phase in ready[:room]:
        move(phase, "queued", SYSTEM, state=Phase.State.QUEUED, wave=run.wave, due_at=timezone.now())
    return len(ready[:room])


def _wave_has_failed(run: Run) -> bool:
    failures = run.phases.filter(state=Phase.State.FAILED, wave=run.wave).count()
    if run.wave == 0 or failures < FEWEST_FAILURES:
        return run.wave == 0 and failures > 0
    members = run.phases.filter(wave=run.wave).count() + run.phases.filter(state=Phase.State.PENDING).count()
    return failures > FAILURE_SHARE * min(members, _wave_size(run.wave))


def _diagnose(run: Run, failed: list[Phase], halted: bool) -> tuple[str, str]:
    """The run's reason, and the cause that most of its failed phases share."""
    if len(failed) == 1 and failed[0].kind != Phase.Kind.PART:
        return failed[0].reason, failed[0].detail
    attempts = Attempt.objects.filter(phase__run=run, phase__state=Phase.State.FAILED, chosen=True).order_by("id")
    errors = dict(attempts.values_list("phase_id", "error_class"))
    causes = {
        phase: phase.reason if phase.reason in OUTSIDE_CAUSES else errors.get(phase.pk) or phase.reason
        for phase in failed
    }
    cause, count = Counter(causes.values()).most_common(1)[0]
    example = next(phase for phase in failed if causes[phase] == cause)
    if halted and run.wave == 0:
        opening = f"The first phase, {example.key}, failed ({cause}), so no other was started."
    else:
        opening = f"{len(failed)} failed{f' by wave {run.wave}, so the rest were not started' if halted else ''}."
        opening = (
            f"Of {run.phases.count()} phases, {opening} Common cause: {cause} ({count} of them), as in {example.key}."
        )
    stopped_early = halted and run.phases.count() > 1 and example.reason not in OUTSIDE_CAUSES
    return "failure_rate" if stopped_early else example.reason, f"{opening}\n{example.detail}"


def _ask_about_hand_overs(run: Run, waiting: list[Phase]) -> None:
    reasons = [f"The builder of {phase.key} handed over: {phase.detail}" for phase in waiting]
    facts = facts_for(run, "continue", attempts={phase.key: phase.attempts_made for phase in waiting})
    lifecycle.ask(run, Ask("handover", f"The builder needs you: {run.title}", reasons, facts))
