"""Whether a patch makes the same work cost more CPU time."""

from collections.abc import Callable
from dataclasses import replace

from runs.coding.proof.evidence import Timing
from runs.coding.proof.trial import Trial
from sandbox.git.tree import Tree
from sandbox.testing.report import Report

SLOWER_RATIO = 1.5
SLOWER_SECONDS = 0.1
CONFIRMATIONS = 2


def time_tests(trial: Trial, tree: Tree, report: Report) -> Timing | None:
    """Over the tests that pass on both sides: one that failed on the base never did its work there."""
    baseline = trial.claim.baseline
    passing = set(report.having("passed"))
    same = [name for name in baseline.having("passed") if name in passing]
    by_test = report.runner == baseline.runner in ("pytest", "unittest")
    if not same or not (by_test or len(same) == len(baseline.cases) == len(report.cases)):
        return None

    def cost(run: Report) -> float:
        return sum(run.cases[name].cpu_seconds for name in same if name in run.cases) if by_test else run.cpu_seconds

    plan = replace(trial.narrowed(same), targets=(), retry=False)
    first = Timing(base=cost(baseline), patch=cost(report))
    return _confirmed(first, trial.claim.base, tree, lambda side: cost(trial.run(side, plan, quiet=True)))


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


def _confirmed(timing: Timing, base: Tree, patch: Tree, measure: Callable[[Tree], float]) -> Timing:
    """Slower only if it is so every time, measured side by side. Noise adds time, so the patch's best counts."""
    for _ in range(CONFIRMATIONS):
        if not _is_slower(timing):
            return timing
        timing = Timing(base=measure(base), patch=min(timing.patch, measure(patch)))
    return timing.model_copy(update={"slower": _is_slower(timing)})


def _is_slower(timing: Timing) -> bool:
    return timing.patch > timing.base * SLOWER_RATIO + SLOWER_SECONDS
