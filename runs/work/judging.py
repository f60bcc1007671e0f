"""Measuring a candidate tree: tests, score and risk, and the gate's verdict on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from runs.coding.gate import Rules, decide
from runs.coding.proof.evidence import Evidence
from runs.coding.proof.outcomes import Outcomes
from runs.coding.proof.prove import Claim, prove
from runs.coding.review import Opinion
from runs.coding.risk import assess_risk
from runs.coding.scoring.analysis import analyse
from runs.coding.scoring.score import score
from runs.work.assessment import Assessment
from runs.work.workbench import Workbench
from sandbox.git.tree import Tree
from sandbox.testing.report import Report

Review = Callable[[Evidence], list[Opinion]]


def still_to_fix(baseline: Report, names: Sequence[str]) -> list[str]:
    """Those of these tests that a later base has neither fixed nor removed."""
    outcomes = Outcomes(baseline)
    return [name for name in names if not outcomes.passed(name) and (outcomes.find(name) or outcomes.obstacles)]


def claim_on(bench: Workbench, base: Tree, baseline: Report, targets: Sequence[str], *, partial: bool = False) -> Claim:
    policy = bench.policy
    return Claim(
        base=base,
        baseline=baseline,
        targets=targets,
        hidden_tests=policy.hidden_tests,
        known_failures=policy.known_failures,
        benchmark_command=policy.benchmark_command,
        partial=partial,
    )


def judge(
    bench: Workbench,
    command: str,
    claim: Claim,
    candidate: Tree,
    *,
    category: str = "",
    sized: bool = True,
    proof_deferred: bool = False,
    review: Review | None = None,
) -> Assessment:
    """Auditors cost tokens, so only a candidate that would otherwise go through is reviewed."""
    policy, patch = bench.policy, candidate.changes_since(claim.base)
    bench.doing("Running the tests")
    with ThreadPoolExecutor(1) as beside:
        analysis = beside.submit(analyse, claim.base, patch)
        evidence = prove(bench.tester(command), claim, candidate)
    points = score(evidence, analysis.result())
    risk = assess_risk(patch, policy.protected_paths, category, policy.strictness, sized=sized)
    rules = Rules(
        min_score=policy.min_score,
        min_auditors=0,
        trust_exit_code=policy.trust_exit_code,
        proof_deferred=proof_deferred,
    )
    opinions: list[Opinion] = []
    verdict = decide(evidence, points, opinions, risk, rules)
    if review and policy.auditors and verdict.action != "retry":
        opinions = review(evidence)
        needed = len(policy.auditors) if policy.min_auditors is None else policy.min_auditors
        verdict = decide(evidence, points, opinions, risk, replace(rules, min_auditors=needed))
    return Assessment(
        evidence=evidence,
        score=points,
        risk=risk,
        opinions=opinions,
        verdict=verdict,
        passed_before=len(claim.baseline.having("passed")),
        passed_after=len(evidence.report.having("passed")),
    )
