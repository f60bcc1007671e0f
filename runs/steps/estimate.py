"""What a run is likely to cost, and whether a person must see that or the plan first."""

import hashlib
import json
from collections.abc import Sequence
from decimal import Decimal
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from runs.coding.builder import brief, code_tokens
from runs.llm.tokens import estimate_tokens
from runs.models import Phase, Run
from runs.specs.plans import PhaseSpec, critical_path
from runs.state.consent import approval_of, facts_for
from runs.state.outcomes import Ask, Next
from runs.work.briefing import Assignment, task_for
from runs.work.judging import claim_on
from runs.work.workbench import Workbench

RECENT_PHASES, FEWEST_FOR_HISTORY = 50, 3
# Assumed where the project has no history.
ATTEMPTS, REPLY_TOKENS, REPLY_SECONDS, TEST_RUNS = 1.5, 400, 20, 2
REPLY_SHARE = 0.15


class Estimate(BaseModel):
    tokens: int
    # US dollars; None where the model has no known price.
    cost: Decimal | None
    seconds: int
    phases: int
    critical_path: list[str]
    # How many earlier phases it rests on; with none, it rests on the size of the first prompt.
    history: int


def estimate(bench: Workbench) -> Next | Ask:
    run = bench.run
    specs = [phase.spec for phase in run.phases.order_by("id")]
    expected = estimate_for(bench, specs)
    fields = {"estimate": expected.model_dump(mode="json")}
    reasons = [] if run.replay_of_id else [*_about_the_plan(run, specs), *over_the_caps(run, expected)]
    if reasons:
        plan = [spec.stored() for spec in specs]
        digest = hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()
        kind, facts = "plan" if run.planned_by else "estimate", facts_for(run, "build", plan=digest)
        if not approval_of(run, kind, facts):
            title = f"{'Plan' if run.planned_by else 'Estimate'}: {run.title}"
            return Ask(kind, title, reasons, facts, {"phases": plan, **fields}, fields)
    return Next("estimated", Run.Stage.BUILD, fields, {"tokens": expected.tokens, "phases": expected.phases})


def estimate_for(bench: Workbench, specs: Sequence[PhaseSpec]) -> Estimate:
    run, policy = bench.run, bench.policy
    specs = specs or [PhaseSpec(key="main", goal=run.goal)]
    recent = Run.objects.filter(project=run.project, recording=None).order_by("-id").values("id")[:RECENT_PHASES]
    finished = Phase.objects.filter(run__in=recent, state__in=("succeeded", "failed"), tokens__gt=0)
    history = list(finished.order_by("-id").values_list("tokens", "seconds")[:RECENT_PHASES])
    if len(history) < FEWEST_FOR_HISTORY:
        history = []
    tokens, seconds = map(fmean, zip(*history, strict=True)) if history else _from_the_prompt(bench, specs[0])
    tokens *= len(specs)
    path, price = critical_path(specs), bench.provider(policy.builder).price()
    return Estimate(
        tokens=round(tokens),
        cost=price.cost(round(tokens * (1 - REPLY_SHARE)), round(tokens * REPLY_SHARE)) if price else None,
        seconds=round(seconds * max(len(path), len(specs) / policy.max_parallel)) + 1,
        phases=len(specs),
        critical_path=path,
        history=len(history),
    )


def _from_the_prompt(bench: Workbench, spec: PhaseSpec) -> tuple[float, float]:
    run, policy = bench.run, bench.policy
    base = bench.tree(run.base)
    baseline = bench.baseline(base, run.test_command)
    whole = spec.goal == run.goal
    phase = Phase(run=run, kind=Phase.Kind.WHOLE if whole else Phase.Kind.PART, spec_values=spec.stored())
    claim = claim_on(bench, base, baseline, run.targets if whole else [])
    task = task_for(bench, Assignment(phase, run.test_command, claim, False), bench.provider(policy.builder))
    call = estimate_tokens(brief(task)) + code_tokens(task) + REPLY_TOKENS
    attempts = min(ATTEMPTS, policy.max_attempts)
    return call * (attempts * policy.candidates + len(policy.auditors)), attempts * (
        REPLY_SECONDS + TEST_RUNS * baseline.seconds
    )


def over_the_caps(run: Run, expected: Estimate) -> list[str]:
    """Time counts only with history; without, it is a guess at the model's speed."""
    policy = run.policy
    checks: list[tuple[str, Any, Any]] = [
        ("token_cap", expected.tokens, policy.token_cap),
        ("cost_cap", expected.cost, policy.cost_cap),
        ("time_cap", expected.seconds if expected.history else None, policy.time_cap),
    ]
    return [
        f"The estimate of {round(amount, 4):,} is above the {name} of {cap:,}. Approving does not lift the cap."
        for name, amount, cap in checks
        if amount and cap and amount > cap
    ]


def _about_the_plan(run: Run, specs: Sequence[PhaseSpec]) -> list[str]:
    if not run.planned_by:
        return []
    reasons = [f"{run.planned_by} wrote this plan."] if run.policy.plan_approval else []
    if own := [spec.key for spec in specs if spec.test_command not in ("", run.test_command)]:
        reasons.append(f"The planner gave commands of its own to: {', '.join(own)}.")
    return reasons
