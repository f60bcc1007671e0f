"""The runs of the tests that a proof is made of."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from runs.coding.proof.baseline import wavers
from runs.coding.proof.layout import hidden_files, hidden_matcher, is_test_path, without_hidden
from runs.coding.proof.outcomes import Outcomes, is_hidden
from runs.coding.proof.standing import Standing, among, compare
from runs.coding.proof.touched import Touched
from runs.coding.secrets import mask_failures
from sandbox.git.tree import Tree
from sandbox.testing.report import COMMAND, Case, Report
from sandbox.testing.tester import Plan, Tester

# Below this, the whole suite is quicker than a second sandbox.
QUICK_SUITE_SECONDS = 1.0
LEAD_IN_SECONDS = 0.3
CHEAP_RUN_SECONDS = 5.0


@dataclass(frozen=True)
class Claim:
    base: Tree
    baseline: Report
    targets: Sequence[str]
    hidden_tests: Sequence[str] = ()
    known_failures: Sequence[str] = ()
    benchmark_command: str = ""
    # One phase of a plan: hidden tests that fail on the base are due only if they are targets.
    partial: bool = False


class Trial:
    """Only `hidden` lets a patch run beside the hidden tests; no other run can read them."""

    def __init__(self, tester: Tester, claim: Claim, touched: Touched) -> None:
        self.tester, self.claim, self.touched = tester, claim, touched
        self.hidden_files = hidden_files(claim.base, claim.hidden_tests)
        self._matches_hidden = hidden_matcher(claim.hidden_tests)
        self.test_files = [change.path for change in touched.tests if change.after is not None]
        cases = claim.baseline.cases
        self.targets = [name for name in claim.targets if not self.is_hidden(name, cases.get(name))]
        self.plan = Plan(
            files=self._files(),
            targets=self.targets if claim.targets else self.test_files,
            watch=[change.path for change in touched.source if change.path.endswith(".py")],
            retry=True,
            failed_before=[name for name in claim.baseline.having("failed") if not self.is_hidden(name, cases[name])],
        )

    def is_hidden(self, name: str, case: Case | None) -> bool:
        return bool(self.hidden_files) and is_hidden(name, case, self._matches_hidden)

    def run(self, tree: Tree, plan: Plan, *, quiet: bool = False) -> Report:
        report = self.tester.run(without_hidden(tree, self.hidden_files, self.tester.suite.command), plan, quiet=quiet)
        report.concealed = bool(self.hidden_files)
        mask_failures(report, self.claim.base)
        return report

    def targets_first(self, tree: Tree) -> Standing | None:
        """The targets alone, where that is much quicker than the whole suite."""
        baseline = self.claim.baseline
        if baseline.runner not in ("pytest", "unittest") or not self.targets or COMMAND in self.targets:
            return None
        if not all(name in baseline.cases for name in self.targets):
            return None  # named by a person, in a file that the base could not load
        names = _with_lead_in(baseline, self.targets)
        whole = sum(case.seconds for case in baseline.cases.values())
        part = sum(baseline.cases[name].seconds for name in names if name in baseline.cases)
        if whole - part < max(QUICK_SUITE_SECONDS, part):
            return None
        report = self.run(tree, replace(self.narrowed(names), retry=False))
        if any("[" in name and name not in report.cases for name in self.targets) and not report.having("failed"):
            return None  # parameters may differ from run to run
        standing = self.judge(report, lambda name, case: False)
        # Other tests were only there to lead up to the targets; the whole suite will judge them.
        standing.broken.clear()
        return standing

    def whole_suite(self, tree: Tree, *, repeat_targets: bool = True) -> Standing:
        plan = self.plan if repeat_targets else replace(self.plan, targets=())
        return self._without_flakes(
            lambda: self.judge(self.run(tree, plan), lambda name, case: not self.is_hidden(name, case))
        )

    def hidden(self, tree: Tree) -> Standing:
        """Every hidden test must pass, whatever it did on the base."""
        claim, cases = self.claim, self.claim.baseline.cases
        excused = Outcomes(claim.baseline, claim.known_failures).excused.union(claim.baseline.flaky)
        failing = [name for name in claim.baseline.having("failed") if name not in excused and not claim.partial]
        targets = [name for name in dict.fromkeys([*claim.targets, *failing]) if self.is_hidden(name, cases.get(name))]
        # A runner that cannot tell its tests apart is judged as a whole.
        targets += [COMMAND] if COMMAND in claim.targets else []
        files = self.hidden_files
        plan = replace(self.plan, only=files, files=self.plan.files and files, targets=files)
        in_files, tester = among(files), self.tester
        if left_out := self.hidden_left_out():
            # Naming any file takes the place of the folders that pytest would otherwise search.
            named = [path for path in files if path in left_out or path in (claim.baseline.files or ())]
            tester, plan = tester.with_command(f"{tester.suite.command} {shlex.join(named)}"), replace(plan, files=None)
            targets += left_out

        def attempt() -> Standing:
            report = tester.run(tree, plan, quiet=True)
            whole = report.runner in ("junit", "exit-code")
            return compare(claim.baseline, report, targets, claim.known_failures, lambda *t: whole or in_files(*t))

        return self._without_flakes(attempt)

    def hidden_left_out(self) -> list[str]:
        """Hidden test files that a plain pytest command does not reach by itself."""
        collected = self.claim.baseline.files
        if self.claim.partial or collected is None or not self.tester.suite.pytest_words():
            return []
        return [
            path
            for path in self.hidden_files
            if path.endswith(".py") and path not in collected and b"def test" in (self.claim.base.read(path) or b"")
        ]

    def narrowed(self, names: Sequence[str]) -> Plan:
        """A plan to run these tests alone."""
        cases = self.claim.baseline.cases
        known = self.plan.files is not None and all(name in cases for name in names)
        files = sorted({cases[name].path for name in names}) if known else self.plan.files
        return replace(self.plan, only=names, files=files)

    def target_sources(self) -> Iterator[tuple[bytes, set[str]]]:
        """The visible test files that the patch must satisfy, each with the functions that matter, or none for all."""
        wanted: dict[str, set[str]] = defaultdict(set)
        cases = self.claim.baseline.cases
        for name in self.targets:
            path = cases[name].path if name in cases else name.partition("::")[0]
            function = re.split(r"::|\.", name.partition("[")[0])[-1]
            wanted[path] |= {function} if name in cases and function.startswith("test") and name != path else set()
        if COMMAND in self.targets:
            wanted |= {path: set() for path in self.claim.base.entries if is_test_path(path)}
        for path, functions in wanted.items():
            if path.endswith(".py") and path not in self.hidden_files:
                yield self.claim.base.read(path) or b"", functions
        if not self.claim.targets:
            yield from ((change.after, set()) for change in self.touched.tests if change.after)

    def judge(self, report: Report, expected: Callable[[str, Case], bool]) -> Standing:
        return compare(self.claim.baseline, report, self.targets, self.claim.known_failures, expected)

    def _files(self) -> list[str] | None:
        """The files that can hold tests: those that did on the base, and those that the patch touches."""
        baseline, touched = self.claim.baseline, self.touched
        steered = touched.configuration or any(change.path.endswith("conftest.py") for change in touched.tests)
        if baseline.files is None or steered or not self.tester.suite.pytest_words():
            return None
        # A folder that could not be entered may hold any file.
        if any(name not in self.claim.base for name, case in baseline.cases.items() if "::" not in name):
            return None
        return [*baseline.files, *(change.path for change in touched.source + touched.harness)]

    def _without_flakes(self, attempt: Callable[[], Standing]) -> Standing:
        """A test that seems broken but passed when retried is flaky if it also passes in a new run of the suite."""
        standing = attempt()
        repeats = standing.report.repeats
        suspects = set(standing.broken)
        if standing.still_failing or not all(any(repeats.get(name, [])) for name in suspects):
            return standing
        # A new test has to be steady.
        if not suspects <= self.claim.baseline.cases.keys():
            return standing
        worth_it = standing.report.seconds < CHEAP_RUN_SECONDS or any(wavers(repeats[name]) for name in suspects)
        for _ in range(4 if worth_it else 1):
            if suspects:
                suspects &= set(attempt().broken)
        standing.flaky += [name for name in standing.broken if name not in suspects]
        standing.broken = [name for name in standing.broken if name in suspects]
        return standing


def _with_lead_in(baseline: Report, targets: Sequence[str]) -> list[str]:
    """The targets and, while they are cheap, the tests before them in their files, on which they may depend."""
    wanted, budgets = dict.fromkeys(targets), dict[str, float]()
    for name, case in reversed(baseline.cases.items()):
        if name in wanted:
            budgets.setdefault(case.path, LEAD_IN_SECONDS)
        elif budgets.get(case.path, -1) >= case.seconds:
            budgets[case.path] -= case.seconds
            wanted[name] = None
    return list(wanted)
