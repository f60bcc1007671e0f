"""Stopping runs and carrying them on."""

from decimal import Decimal
from typing import Any

from django.utils import timezone

from approvals.errors import Conflict, Forbidden, Invalid, NotFound
from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from approvals.models import ApprovalRequest
from approvals.roles import Role, may, require
from runs.models import Artifact, Attempt, Delivery, Phase, Run, StopSwitch
from runs.specs.policy import Count, Dollars, Seconds, raised
from runs.specs.schema import Goal, Schema
from runs.state import budget, lifecycle, rollout
from runs.state.consent import facts_for
from runs.state.leases import LEASED, revoke
from runs.state.outcomes import Ask
from runs.state.transitions import move


class Resumption(Schema):
    """What a person may add on resuming. A larger cap needs approval."""

    guidance: Goal | None = None
    token_cap: Count | None = None
    cost_cap: Dollars | None = None
    time_cap: Seconds | None = None

    def caps(self) -> dict[str, str]:
        return {name: str(Decimal(str(value))) for name, value in self if value is not None and name != "guidance"}


def find_run(run_id: str) -> Run:
    if run := Run.objects.select_related("project", "version").filter(pk=run_id).first():
        return run
    raise NotFound(f"There is no run {run_id}.")


def _own_run(actor: Actor, run_id: str) -> Run:
    run = find_run(run_id)
    require(actor, Role.SUBMITTER, Role.ADMIN, project=run.project.name)
    if actor.user and actor.user != run.submitter_user and not may(actor, Role.ADMIN):
        raise Forbidden("Only its submitter or an admin may do that to a run.")
    return run


def _is_merging(run: Run) -> bool:
    return run.deliveries.filter(kind=Delivery.Kind.MERGE).standing().exists()


def cancel(actor: Actor, run_id: str) -> Run:
    with writing():
        run = _own_run(actor, run_id)
        if run.state not in Run.LIVE:
            raise Conflict(f"{run} {run.standing}, so there is nothing to cancel.")
        if run.stage == Run.Stage.RELEASE:
            raise Conflict(f"It is too late to cancel {run}. Reject its deployment, or roll that back.")
        if _is_merging(run):
            raise Conflict(f"{run} is being merged, and it is too late to cancel. Revert it once it is done.")
        lifecycle.end(run, Run.State.CANCELLED, "cancelled", f"Cancelled by {actor.name}.", actor)
    return run


def pause(actor: Actor, run_id: str) -> Run:
    """Attempts under way are finished, so that no reply is paid for in vain; no new one starts."""
    with writing():
        run = _own_run(actor, run_id)
        if run.state not in Run.ACTIVE:
            raise Conflict(f"{run} {run.standing}; only a run under way can be paused.")
        if run.stage == Run.Stage.RELEASE:
            raise Conflict(f"{run} is being released, and must not be left half way. Roll its deployment back.")
        revoke(Run.objects.filter(pk=run.pk))
        lifecycle.hold(run, "paused", f"Paused by {actor.name}.", actor)
    return run


def resume(actor: Actor, run_id: str, resumption: Resumption | None = None) -> Run:
    resumption = resumption or Resumption()
    with writing():
        run = _own_run(actor, run_id)
        if run.state not in (Run.State.FAILED, Run.State.WAITING):
            raise Conflict(f"{run} {run.standing}; only a failed, paused or held run can be resumed.")
        if pending := ApprovalRequest.objects.filter(run=run.id, state="pending").first():
            raise Conflict(f"{run} waits for a decision on request {pending.pk}.")
        twin = Run.objects.filter(fingerprint=run.fingerprint, state__in=Run.LIVE, pk__gt=run.pk).first()
        if twin and run.state == Run.State.FAILED:
            raise Conflict(f"{twin} is already working on the same goal.")
        if run.state == Run.State.FAILED:
            run = _under_newest_policy(run, actor)
        if resumption.caps():
            _ask_for_budget(run, actor, resumption)
        else:
            carry_on(run, actor, resumption.guidance or "")
    return run


def _under_newest_policy(run: Run, actor: Actor) -> Run:
    """The old one may be what failed, and a run that has ended must be no way back to weaker rules."""
    newest = run.project.version
    if run.version == newest or run.stage == Run.Stage.RELEASE or _is_merging(run):
        return run
    before = run.setup
    move(run, "repinned", actor, facts={"policy_version": newest.number}, version=newest)
    run = find_run(run.id)
    if run.stage != Run.Stage.PREFLIGHT and any(
        getattr(before, name) != getattr(run.setup, name) for name in ("branch", "test_command")
    ):
        raise Conflict(f"The project's branch or test command has changed since {run} began. Submit the goal again.")
    return run


def _ask_for_budget(run: Run, actor: Actor, resumption: Resumption) -> None:
    """A new cap holds for the run, and for the phases that ran out under one of their own, where it is higher."""
    spent = list(run.phases.filter(reason="budget_exhausted").order_by("id"))
    reasons, caps = [], {}
    phase_caps: dict[str, dict[str, str]] = {}
    for name, value in resumption.caps().items():
        old, new = getattr(run.policy, name), getattr(resumption, name)
        if raised(old, new):
            caps[name] = value
            reasons.append(f"{actor.name} asks to raise the {name} from {old:,} to {new:,}.")
        if keys := [phase.key for phase in spent if raised(getattr(phase.spec, name), new)]:
            phase_caps |= {key: phase_caps.get(key, {}) | {name: value} for key in keys}
            reasons.append(f"{actor.name} asks to raise the {name} to {new:,} for each of: {', '.join(keys)}.")
        elif name not in caps:
            raise Invalid(f"{name}: {new} is not more than the run has already.")
    facts = facts_for(run, "raise_budget", caps=caps, phase_caps=phase_caps, resumption=run.resumptions)
    lifecycle.ask(
        run,
        Ask("budget", f"Larger budget: {run.title}", reasons, facts, {"guidance": resumption.guidance or ""}),
        actor,
    )


def grant_budget(run: Run, actor: Actor, request: ApprovalRequest) -> None:
    change = request.facts["change"]
    for phase in run.phases.filter(key__in=change["phase_caps"]):
        phase.spec_values |= change["phase_caps"][phase.key]
        phase.save(update_fields=["spec_values"])
    policy = run.overrides.get("policy", {}) | change["caps"]
    carry_on(run, actor, request.details["guidance"], overrides=run.overrides | {"policy": policy}, warned=[])


def carry_on(run: Run, actor: Actor, guidance: str, **fields: Any) -> None:
    """Wake a run where it stopped. Guidance about a finished result sends it back to the builder."""
    stage = Run.Stage.BUILD if run.stage == Run.Stage.WIND_UP else run.stage
    _drop_unjudged_replies(run, guidance)
    if stage == Run.Stage.ESTIMATE and guidance and run.planned_by:
        run.phases.all().delete()
        stage = Run.Stage.PLAN
    elif guidance and _is_built(run) and not (run.reverts_id or _is_merging(run)):
        rollout.add_rework(run, "Your change is already in the files. A person asks for more: follow their guidance.")
        stage, fields["commit"] = Run.Stage.BUILD, ""
    if guidance or run.reason != "paused":
        rollout.reopen(run, run.phases.exclude(state=Phase.State.PENDING), actor)
    if guidance:
        fields |= {"guidance": [*run.guidance, guidance], "facts": {"guidance": Artifact.store(guidance).digest}}
    lifecycle.wake(run, "resumed", actor, stage=stage, resumptions=run.resumptions + 1, **fields)


def _is_built(run: Run) -> bool:
    if run.stage == Run.Stage.BUILD:  # the last phase may have ended during a pause
        return set(run.phases.values_list("state", flat=True)) == {Phase.State.SUCCEEDED}
    return run.stage in (Run.Stage.VERIFY, Run.Stage.DELIVER)


def _drop_unjudged_replies(run: Run, guidance: str) -> None:
    """A stored reply would be used again: not one written before the guidance, nor one that kills its worker."""
    calls = run.calls.filter(attempt__outcome=Attempt.Outcome.INTERRUPTED)
    if guidance:
        lifecycle.interrupt(run)
    budget.set_aside(calls if guidance else calls.filter(phase__reason="crashed"), "superseded")


def stop_everything(actor: Actor, reason: str = "") -> None:
    """Kill all work now, and start none until `start_everything`. Runs keep their place."""
    require(actor, Role.ADMIN)
    with writing():
        if StopSwitch.objects.exists():
            return
        StopSwitch.objects.create(actor_name=actor.name, reason=reason)
        record("platform.stopped", actor, reason=Artifact.store(reason).digest)
        for run in Run.objects.filter(state__in=Run.LIVE).select_related("project"):
            lifecycle.interrupt(run)
            Run.objects.filter(pk=run.pk).update(seconds=run.seconds_used, running_since=None)  # its clock stands
        for model in LEASED:
            revoke(model._default_manager.all())


def start_everything(actor: Actor) -> None:
    require(actor, Role.ADMIN)
    with writing():
        if StopSwitch.objects.all().delete()[0]:
            Run.objects.filter(state=Run.State.RUNNING).update(running_since=timezone.now())
            record("platform.started", actor)
