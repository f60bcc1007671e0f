"""Whether what was proven still holds after a merge."""

from collections.abc import Sequence

from runs.coding.proof.account import account, hidden_note
from runs.coding.proof.evidence import Evidence
from runs.coding.proof.layout import hidden_files, hidden_matcher, without_hidden
from runs.coding.proof.outcomes import Outcomes, is_hidden
from runs.coding.secrets import mask_failures
from sandbox.git.tree import Tree
from sandbox.testing.report import COMMAND, Report
from sandbox.testing.tester import Plan, Tester


def recheck(tester: Tester, tree: Tree, must_pass: Sequence[str], hidden_tests: Sequence[str] = ()) -> Evidence:
    """The verdict is "proven" or "failed". The feedback is fit for a builder; with hidden tests, the report is not."""
    hidden = hidden_files(tree, hidden_tests)
    report = tester.run(tree, Plan(retry=True), quiet=bool(hidden))
    mask_failures(report, tree)
    failing, flaky = _not_passed(report, tree, must_pass), []
    if failing and all(any(report.repeats.get(name, [])) for name in failing):
        again = _not_passed(tester.run(tree, quiet=True), tree, failing)
        failing, flaky = again, [name for name in failing if name not in again]
    if failing and hidden:
        visible, matcher = tester.run(without_hidden(tree, hidden, tester.suite.command)), hidden_matcher(hidden_tests)
        visible.concealed = True
        mask_failures(visible, tree)
        shown = [
            name for name in failing if name in visible.cases and not is_hidden(name, report.cases.get(name), matcher)
        ]
        feedback = account(visible, shown, hidden_tests) or hidden_note(len(failing))
    else:
        feedback = account(report, failing)
    return Evidence(
        verdict="failed" if failing else "proven",
        weak=report.runner == "exit-code",
        still_failing=failing,
        flaky=flaky,
        feedback=feedback,
        report=report,
    )


def _not_passed(report: Report, tree: Tree, names: Sequence[str]) -> list[str]:
    if report.runner == "exit-code" and COMMAND not in names:
        return list(names)  # the runner never reported
    outcomes = Outcomes(report)
    # In JUnit XML a file goes by its own name only while it cannot be loaded.
    loaded = {name for name in names if report.runner == "junit" and name in tree and not outcomes.members(name)}
    return [name for name in names if not (name in loaded or outcomes.passed(name) or outcomes.is_renamed(name))]
