"""One run of the tests, held against the baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from runs.coding.proof.outcomes import Outcomes, is_among
from sandbox.testing.report import COMMAND, NOT_RUN, Case, Report


@dataclass
class Standing:
    report: Report
    fixed: list[str] = field(default_factory=list)
    still_failing: list[str] = field(default_factory=list)
    # Passed on the base and no longer do, or are new and fail.
    broken: list[str] = field(default_factory=list)
    old_failures: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    # Failures that the base may have had too: it did not get that far.
    doubtful: list[str] = field(default_factory=list)
    # Targets that no longer fail, but that no patch could be seen to pass. Each with the reason.
    unjudged: dict[str, str] = field(default_factory=dict)

    @property
    def unmet(self) -> list[str]:
        return self.still_failing + self.broken

    def only_dropped(self) -> bool:
        """Whether all that is wrong is tests that were skipped or are gone."""
        harmless = {*self.old_failures, *self.flaky}
        return not self.report.exceeded and harmless.issuperset(self.report.having("failed"))


def compare(
    baseline: Report,
    report: Report,
    targets: Sequence[str],
    known_failures: Sequence[str],
    expected: Callable[[str, Case], bool],
) -> Standing:
    """`expected` tells which of the baseline's tests this run should have included."""
    then, now = Outcomes(baseline), Outcomes(report, known_failures)
    standing = Standing(report)
    lost_detail = report.runner == "exit-code" != baseline.runner
    for name in targets:
        passed = _loads_now(name, baseline, now) or now.passed(name)
        (standing.fixed if passed and not lost_detail else standing.still_failing).append(name)
    if not lost_detail:
        _set_aside_unjudged(standing, then, now)
    accounted = {test for name in targets for test in now.members(name) or now.find(name)} - now.excused
    for name in baseline.having("passed"):
        if not expected(name, baseline.cases[name]):
            continue
        if lost_detail or not (now.passed(name) or now.is_renamed(name, then.passes_in(name.partition("[")[0]))):
            accounted.add(name)
            (standing.old_failures if name in now.excused else standing.broken).append(name)
    for name in report.having("failed"):
        if name not in accounted:
            _place(name, standing, then, now).append(name)
    standing.flaky += [name for name in baseline.flaky if name not in standing.flaky]
    return standing


def _set_aside_unjudged(standing: Standing, then: Outcomes, now: Outcomes) -> None:
    for name in standing.still_failing:
        if now.is_renamed(name, len(then.members(name.partition("[")[0]))):
            standing.unjudged[name] = "passes only under another name, as its parameters differ from the base's"
        elif standing.fixed and name in then.report.cases and now.runs_nothing_in(name):
            standing.unjudged[name] = "loads now, but runs no test: it may need a package that is not installed"
    standing.still_failing = [name for name in standing.still_failing if name not in standing.unjudged]


def _loads_now(name: str, baseline: Report, now: Outcomes) -> bool:
    """JUnit XML names a file only while it cannot be loaded; afterwards, its tests are those that are new."""
    case = baseline.cases.get(name)
    if now.report.runner != "junit" or case is None or case.path != name or now.members(name):
        return False
    new = {case.outcome for test, case in now.report.cases.items() if test not in baseline.cases}
    return "passed" in new and "failed" not in new


def _place(name: str, standing: Standing, then: Outcomes, now: Outcomes) -> list[str]:
    """The list in which a failure belongs that is neither a target nor a test that passed on the base."""
    baseline, case = then.report, now.report.cases[name]
    before = baseline.cases.get(name)
    if name in baseline.flaky:
        return standing.flaky
    if name in now.excused:
        return standing.old_failures
    if before and before.failure and before.failure.exception == NOT_RUN:
        return standing.doubtful
    if then.failed_around(name, case.path) and (case.path or before or now.report.runner != "junit"):
        return standing.old_failures
    if name == COMMAND and baseline.having("failed") and now.report.runner != "exit-code" and not now.report.exceeded:
        return standing.doubtful
    return standing.broken


def among(names: Sequence[str]) -> Callable[[str, Case], bool]:
    chosen = set(names)
    return lambda name, case: is_among(name, case, chosen)
