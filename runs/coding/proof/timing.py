"""Whether a patch makes the same work cost more CPU time."""

import ast
from collections.abc import Callable
from dataclasses import replace

from runs.coding.proof.evidence import Timing
from runs.coding.proof.syntax import UNKNOWN, functions, parse, parse_changed, results
from runs.coding.proof.trial import Trial
from sandbox.git.tree import Change, Tree
from sandbox.testing.report import Case, Report

SLOWER_RATIO = 1.5
SLOWER_SECONDS = 0.1
# A right answer may take longer than a wrong one.
SLOWER_TARGET_SECONDS = 0.25
CONFIRMATIONS = 2


def time_tests(trial: Trial, tree: Tree, report: Report) -> Timing | None:
    """Over the tests that did all their work on both sides: those that pass, then targets that only ended wrong."""
    baseline = trial.claim.baseline
    passing = set(report.having("passed"))
    same = [name for name in baseline.having("passed") if name in passing]
    timing = _time(trial, tree, report, same, SLOWER_SECONDS)
    if (timing and timing.slower) or any(map(_fills_a_stub, trial.touched.source)):
        return timing
    fixed = (name for name in trial.targets if name in passing and name in baseline.cases)
    whole = [name for name in fixed if _failed_at_its_end(baseline.cases[name], trial.claim.base)]
    with_targets = _time(trial, tree, report, same + whole, SLOWER_TARGET_SECONDS) if whole else None
    return with_targets or timing


def _failed_at_its_end(case: Case, base: Tree) -> bool:
    if not (case.failure and case.failure.exception == "AssertionError" and len(case.failure.frames) == 1):
        return False
    [frame] = case.failure.frames
    module = parse(base.read(frame.path))
    ends = [function.body[-1] for _, function in functions(module)] if module else []
    checks = (end for end in ends if isinstance(end, ast.Assert | ast.Expr))
    return any(check.lineno <= frame.line <= (check.end_lineno or 0) for check in checks)


def _fills_a_stub(change: Change) -> bool:
    """Whether a function that gave a fixed result, or none, now works one out."""
    old, new = parse_changed(change) if change.path.endswith(".py") else (None, None)
    fixed = {name for name, function in (functions(old) if old else ()) if UNKNOWN not in results(function)}
    return any(name in fixed and UNKNOWN in results(function) for name, function in (functions(new) if new else ()))


def _time(trial: Trial, tree: Tree, report: Report, same: list[str], margin: float) -> Timing | None:
    baseline = trial.claim.baseline
    by_test = report.runner == baseline.runner in ("pytest", "unittest")
    if not same or not (by_test or len(same) == len(baseline.cases) == len(report.cases)):
        return None

    def cost(run: Report) -> float:
        return sum(run.cases[name].cpu_seconds for name in same if name in run.cases) if by_test else run.cpu_seconds

    plan = replace(trial.narrowed(same), targets=(), retry=False)
    first = Timing(base=cost(baseline), patch=cost(report))
    return _confirmed(first, trial.claim.base, tree, lambda side: cost(trial.run(side, plan, quiet=True)), margin)


def time_benchmark(trial: Trial, tree: Tree) -> tuple[Timing | None, list[str]]:
    """The timing, or a concern if the benchmark no longer runs."""
    claim = trial.claim
    tester = trial.tester.with_command(claim.benchmark_command)
    before, after = tester.run(claim.base), tester.run(tree)
    if after.exit_code or after.exceeded:
        return None, [f"The benchmark command fails on the patch{' and on the base' if before.exit_code else ''}."]
    if before.exit_code:
        return None, []
    first = Timing(base=before.cpu_seconds, patch=after.cpu_seconds)
    return _confirmed(first, claim.base, tree, lambda side: tester.run(side).cpu_seconds), []


def _confirmed(
    timing: Timing, base: Tree, patch: Tree, measure: Callable[[Tree], float], margin: float = SLOWER_SECONDS
) -> Timing:
    """Slower only if it is so every time, measured side by side. Noise adds time, so the patch's best counts."""
    for _ in range(CONFIRMATIONS):
        if not _is_slower(timing, margin):
            return timing
        timing = Timing(base=measure(base), patch=min(timing.patch, measure(patch)))
    return timing.model_copy(update={"slower": _is_slower(timing, margin)})


def _is_slower(timing: Timing, margin: float) -> bool:
    return timing.patch > timing.base * SLOWER_RATIO + margin
