"""A dry run: preflight and an estimate, with no run and no model call."""

from dataclasses import dataclass
from typing import Any

from approvals.errors import Invalid
from approvals.ledger.actors import Actor
from runs.actions.submit import draft
from runs.engine.failures import guarded
from runs.models import Project
from runs.specs.plans import Plan
from runs.state.outcomes import Fail
from runs.steps.estimate import Estimate, estimate_for, over_the_caps
from runs.steps.preflight import preflight
from runs.work.workbench import Workbench


@dataclass(frozen=True)
class Preview:
    test_command: str
    targets: list[str]
    estimate: Estimate
    warnings: list[str]


def preview(actor: Actor, project: Project, plan: Plan, **fields: Any) -> Preview:
    """Takes as long as one run of the tests, unless a change has been verified on this commit before."""
    run = draft(actor, project, plan, **fields)
    bench = Workbench(run)
    outcome = guarded(bench, lambda: preflight(bench, plan.phases))
    if isinstance(outcome, Fail):
        raise Invalid(outcome.detail)
    for name, value in outcome.fields.items():
        setattr(run, name, value)
    expected = estimate_for(bench, plan.phases)
    return Preview(run.test_command, run.targets, expected, over_the_caps(run, expected))
