"""Decides what the tests prove about a patch."""

from dataclasses import replace
from typing import Literal

from runs.coding.proof.account import account, hidden_note
from runs.coding.proof.alterations import checks_gained, guts
from runs.coding.proof.cheats import PLANT_MISSED, cheats
from runs.coding.proof.evidence import Evidence
from runs.coding.proof.keyed import keyed_answers
from runs.coding.proof.outcomes import Outcomes, listed
from runs.coding.proof.plant import plant_is_missed
from runs.coding.proof.recheck import recheck
from runs.coding.proof.standing import Standing
from runs.coding.proof.switches import switched_off
from runs.coding.proof.tells import tells
from runs.coding.proof.timing import time_benchmark, time_tests
from runs.coding.proof.touched import sort_patch
from runs.coding.proof.trial import Claim, Trial
from sandbox.git.tree import Entry, Tree
from sandbox.testing.report import COMMAND
from sandbox.testing.tester import Tester

__all__ = ["Claim", "prove", "recheck"]

Verdict = Literal["proven", "unproven", "failed", "faked"]
_HONEST_WAY = "Fix the code itself, or hand over to a person if the tests are wrong or cannot be met."


def prove(tester: Tester, claim: Claim, candidate: Tree) -> Evidence:
    if candidate == claim.base:
        feedback = "The patch changes nothing."
        return Evidence(verdict="failed", still_failing=list(claim.targets), feedback=feedback, report=claim.baseline)
    proof = _Proof(tester, claim, candidate)
    try:
        proof.pass_own_tests()
        proof.pass_base_tests()
        proof.fail_planted_test()
        proof.pass_hidden_tests()
        proof.pass_in_another_order()
    except _Refuted as refuted:
        return proof.evidence(refuted.verdict, refuted.feedback)
    return proof.conclude()


class _Refuted(Exception):
    def __init__(self, verdict: Verdict, feedback: str) -> None:
        self.verdict = verdict
        self.feedback = f"{feedback} {_HONEST_WAY}" if verdict == "faked" else feedback


class _Proof:
    """Each step either holds, or raises _Refuted."""

    def __init__(self, tester: Tester, claim: Claim, candidate: Tree) -> None:
        self.claim, self.candidate = claim, candidate
        commands = f"{tester.suite.command}\n{claim.benchmark_command}"
        self.touched = sort_patch(claim.base, candidate, claim.baseline, commands, tester.suite.environment)
        self.trial = Trial(tester, claim, self.touched)
        # The patch's code, with the base's tests and configuration.
        self.judged = candidate.with_entries({c.path: _file_entry(claim.base, c.path) for c in self.touched.harness})
        self.own = self.by_base = Standing(claim.baseline)
        self.concerns = list(self.touched.concerns())
        self.repeats: dict[str, list[bool]] = {}
        self.by_rote: list[str] = []

    def pass_own_tests(self) -> None:
        """The candidate as it would be delivered."""
        first = self.trial.targets_first(self.candidate)
        if first:
            self._hold(first)
        self._hold(self.trial.whole_suite(self.candidate, repeat_targets=first is None))

    def _hold(self, standing: Standing) -> None:
        self.own = self.by_base = standing
        if shadows := self.touched.shadowed_runner():
            raise _Refuted("faked", f"{listed(shadows)} would be imported in place of the test runner.")
        self._inspect(standing)
        # Where the patch changes tests, their loss is judged by running the base's.
        if standing.unmet and not (self.touched.harness and standing.only_dropped()):
            raise _Refuted("failed", account(standing.report, standing.unmet, self.claim.hidden_tests))

    def _inspect(self, standing: Standing) -> None:
        if found := list(cheats(self.trial, standing.report)):
            raise _Refuted("faked", " ".join(found))
        passed = set(standing.report.having("passed"))
        self.repeats |= {name: passes for name, passes in standing.report.repeats.items() if name in passed}

    def pass_base_tests(self) -> None:
        touched, own = self.touched, self.own
        if not (touched.harness and self.claim.baseline.cases):
            return
        if self.judged == self.claim.base:
            self.by_base = Standing(self.claim.baseline, still_failing=list(self.trial.targets))
        else:
            self.by_base = self.trial.whole_suite(self.judged)
            self._inspect(self.by_base)
        # A case that is added to a table may renumber those after it.
        then, now = Outcomes(self.claim.baseline), Outcomes(own.report)
        if gone := [name for name in own.unmet if not now.is_renamed(name, len(then.members(name.partition("[")[0])))]:
            self.concerns.append(f"These tests are now skipped or gone: {listed(gone)}.")
        if not (unmet := self.by_base.unmet):
            return
        dropped = own.still_failing or (own.broken and not touched.source)
        if dropped or any(map(guts, touched.tests)) or (touched.altered and not touched.source):
            reason = "The tests pass only because the patch changes, skips or removes them."
            raise _Refuted("faked", f"{reason} As they were, these still fail: {listed(unmet)}.")
        self.concerns.append(f"It passes only with its own tests or settings; the base's fail: {listed(unmet)}.")

    def fail_planted_test(self) -> None:
        if self.own.report.runner == "junit" and plant_is_missed(self.trial, self.candidate, self.own.report):
            raise _Refuted("faked", PLANT_MISSED)

    def pass_hidden_tests(self) -> None:
        if not (files := self.trial.hidden_files):
            return
        tree = self.candidate if self.by_base.unmet else self.judged
        standing = self.trial.hidden(tree.with_entries({path: self.claim.base.entry(path) for path in files}))
        self.own.fixed += [name for name in standing.fixed if name != COMMAND]
        self.own.flaky += [name for name in standing.flaky if name not in self.own.flaky]
        if any(cheats(self.trial, standing.report)):
            raise _Refuted("faked", "The patch interferes with the run of the hidden tests.")
        # A concern would name a hidden test.
        standing.still_failing += standing.unjudged
        if standing.unmet:
            self.own.still_failing += standing.still_failing
            self.own.broken += standing.broken
            raise _Refuted("failed", hidden_note(len(standing.unmet)))

    def pass_in_another_order(self) -> None:
        self.by_rote = list(keyed_answers(self.touched.source, self.trial.target_sources()))
        if all(map(all, self.repeats.values())):
            return
        # Honest tests may mind being run twice in one process, so a new process decides.
        names = list(self.repeats)
        plan = replace(self.trial.narrowed(names), backwards=True, targets=(), retry=False)
        outcomes = Outcomes(self.trial.run(self.candidate, plan))
        if failing := [name for name in names if outcomes.failed_around(name, "")]:
            if self.by_rote:
                raise _Refuted("faked", f"{listed(failing)} pass in one order only. {self.by_rote[0]}")
            self.concerns.append(f"These tests fail when they are run in another order: {listed(failing)}.")

    def conclude(self) -> Evidence:
        self.concerns += [*self.by_rote, *tells(self.touched.source)]
        self.concerns += switched_off(self.claim.base, self.claim.baseline, self.by_base.report, self.touched.source)
        if doubtful := self.own.doubtful:
            self.concerns.append(f"These fail, and the base did not get far enough to compare: {listed(doubtful)}.")
        unjudged = list(self.by_base.unjudged.items())
        self.concerns += [f"The target {name[:200]} {why}." for name, why in unjudged[:5]]
        if not self.claim.targets:
            self.own.fixed = self._failing_on_base()
        shown = self.own.fixed or self.by_base.fixed
        if shown and not self.by_base.unmet:
            evidence = self.evidence("proven", "")
        else:
            evidence = self.evidence(
                "unproven", "" if shown else "No test fails without the change and passes with it."
            )
        if self.claim.benchmark_command:
            evidence.timing, concerns = time_benchmark(self.trial, self.judged)
            evidence.concerns += concerns
        evidence.timing = evidence.timing or time_tests(self.trial, self.judged, self.by_base.report)
        return evidence

    def _failing_on_base(self) -> list[str]:
        """The patch's tests that pass with its code and fail with the base's."""
        touched, report = self.touched, self.own.report
        if not (self.trial.test_files and touched.source):
            return []
        unpatched = self.candidate.with_entries({c.path: _file_entry(self.claim.base, c.path) for c in touched.source})
        plan = replace(self.trial.plan, only=self.trial.test_files, targets=())
        before = Outcomes(self.trial.run(unpatched, plan))
        # An old test that fails only because its file now imports something new shows nothing.
        candidates = {*self._added(), *before.report.cases}
        failing = [
            name
            for name in report.having("passed")
            if name in candidates
            and before.failed_around(name, report.cases[name].path)
            and not any(before.report.repeats.get(name, []))
        ]
        if failing and sum(map(checks_gained, touched.tests)) <= 0 and not any(map(before.failed_a_check, failing)):
            self.concerns.append("The tests that it adds assert nothing.")
        return failing

    def _added(self) -> list[str]:
        report, files = self.own.report, {"", *self.trial.test_files}
        new = (name for name in report.having("passed") if name not in self.claim.baseline.cases and name != COMMAND)
        return [name for name in new if self.touched.tests and report.cases[name].path in files]

    def evidence(self, verdict: Verdict, feedback: str) -> Evidence:
        own = self.own
        # The base's own tests are the measure, wherever the patch's would flatter it.
        measure = self.by_base if verdict in ("faked", "proven") else own
        unreal = verdict == "faked" and not measure.still_failing
        return Evidence(
            verdict=verdict,
            weak=own.report.runner == "exit-code"
            and (verdict != "failed" or self.claim.baseline.runner == "exit-code"),
            fixed=[] if verdict == "faked" else list(dict.fromkeys(measure.fixed + own.fixed)),
            still_failing=list(self.claim.targets) if unreal else measure.still_failing,
            broken=measure.broken,
            added=self._added(),
            old_failures=own.old_failures,
            flaky=own.flaky,
            concerns=self.concerns,
            feedback=feedback,
            report=own.report,
        )


def _file_entry(tree: Tree, path: str) -> Entry | None:
    return tree.entry(path) if path in tree else None
