"""Starting a run."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from django.utils import timezone

from approvals.errors import Conflict, Invalid
from approvals.ledger.actors import Actor
from approvals.ledger.append import writing
from approvals.roles import Role, require
from runs.delivery.repository import RepositoryError
from runs.models import Artifact, Phase, Project, Provider, Run
from runs.specs.plans import Plan
from runs.state import rollout
from runs.state.transitions import move
from runs.work import mirrors


class Duplicate(Conflict):
    def __init__(self, run: Run) -> None:
        state = "has already succeeded on this commit" if run.state == Run.State.SUCCEEDED else f"is {run.state}"
        super().__init__(f"{run} has the same goal and {state}. Use force to start another all the same.")
        self.run = run


def draft(actor: Actor, project: Project, plan: Plan, *, uncommitted: bool = False, **fields: Any) -> Run:
    """A run that is checked but not stored."""
    # A replay spends nothing and delivers nothing, so it is an auditor's tool too.
    require(actor, Role.SUBMITTER, *([Role.AUDITOR] if "replay_of" in fields else []), project=project.name)
    builders = {phase.builder for phase in plan.phases if phase.builder}
    if unknown := builders and builders - set(
        Provider.objects.filter(name__in=builders).values_list("name", flat=True)
    ):
        raise Invalid(f"phases: there is no provider called {min(unknown)}.")
    run = Run(
        project=project,
        version=project.version,
        goal=plan.goal,
        target_tests=plan.target_tests,
        fingerprint=hashlib.sha256(json.dumps([project.name, plan.stored()], sort_keys=True).encode()).hexdigest(),
        submitter_kind=actor.kind,
        submitter_name=actor.name,
        submitter_user=actor.user,
        **fields,
    )
    if uncommitted:
        repository = mirrors.repository_of(project)
        mirror, tip = repository.mirror, repository.fetch(run.setup.branch)
        run.base = mirror.commit(repository.with_uncommitted(mirror.tree(tip)), tip, "Uncommitted work")
        # Merging would commit the user's work in progress along with the change.
        run.overrides = run.overrides | {"policy": run.overrides.get("policy", {}) | {"merge": "never"}}
    return run


def submit(
    actor: Actor,
    project: Project,
    plan: Plan,
    *,
    force: bool = False,
    uncommitted: bool = False,
    **fields: Any,
) -> Run:
    """`fields` are those of the run that only trusted callers set: overrides, a recording, attendance."""
    run = draft(actor, project, plan, uncommitted=uncommitted, **fields)
    pack = mirrors.repository_of(project).mirror.pack(run.base, f"{run.base}^") if uncommitted else None
    if not force and not uncommitted:
        _refuse_if_done(run)
    with writing():
        if not force and (live := Run.objects.filter(fingerprint=run.fingerprint, state__in=Run.LIVE).first()):
            raise Duplicate(live)
        run.save(force_insert=True)
        if pack:
            run.packs.create(commit=run.base, artifact=Artifact.store(pack))
        if plan.phases:
            rollout.add_phases(run, plan.phases, Phase.Kind.PART)
        facts: Mapping[str, Any] = {
            "goal": Artifact.store(run.goal).digest,
            "plan": Artifact.store(json.dumps(plan.stored())).digest,
            "overrides": Artifact.store(json.dumps(run.overrides)).digest if run.overrides else None,
            "policy_version": run.version.number,
            "forced": force,
        }
        move(run, "submitted", actor, facts=facts, state=Run.State.QUEUED, due_at=timezone.now())
    return run


def _refuse_if_done(run: Run) -> None:
    done = Run.objects.filter(fingerprint=run.fingerprint, state=Run.State.SUCCEEDED).order_by("-id")
    if not done.exists():
        return
    try:
        tip = mirrors.repository_of(run.project).tip(run.setup.branch)
    except RepositoryError:
        return  # preflight reports it
    if tip and (same := (done.filter(base=tip) | done.filter(commit=tip)).first()):
        raise Duplicate(same)
