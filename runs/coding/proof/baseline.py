"""What the tests say before anything is changed, and which of them a patch must make pass."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from runs.coding.proof.layout import hidden_files, is_test_path, without_hidden
from runs.coding.proof.outcomes import Outcomes, listed
from runs.coding.secrets import mask_failures
from sandbox.git.tree import Tree
from sandbox.testing.inside.autoplatform_probe.names import groups
from sandbox.testing.report import COMMAND, HANG, Case, Failure, Report
from sandbox.testing.tester import Plan, Tester

_CANNOT_START = re.compile(
    r"^\S*python[\d.]*: (No module named|can't open file|Error while finding module).*"
    r"|^make.*(No rule to make target|No targets specified|Error 12[67]).*"
    r"|^npm (ERR!|error) (Missing script|enoent).*"
    r"|^(Error: Cannot find module '[^']*'(?!\nRequire stack)$|Could not find ').*"
    r"|^\S+( -m \w+| test)?: error: (unrecognized arguments|argument ).*"
    r"|^ERROR: (file or directory not found|not found:|Missing required plugins|.*\.(ini|toml|cfg):).*"
    r"|^pluggy\S*PluginValidationError.*"
    r"|^ImportError: (Couldn't import Django|Start directory is not importable).*",
    re.MULTILINE,
)
_NEEDS_BUBBLEWRAP = re.compile(r"socket|multiprocessing|asyncio|http/|urllib|\.(bind|connect|listen)\(|TCP/IP|listen E")
_DENIED = re.compile(r"Permission denied|not permitted|EACCES|EPERM|not supported|not implemented")
_LANDLOCK = (
    "the Landlock sandbox, which has no loopback network and no multiprocessing locks. "
    "Install bubblewrap (`apt install bubblewrap`), which has both."
)


class BaselineError(Exception):
    """No patch could be judged with this test command. The message gives the remedy."""


def measure_baseline(
    tester: Tester, tree: Tree, hidden_tests: Sequence[str] = (), *, tests_to_come: bool = False
) -> Report:
    """With hidden tests, the report's output and its visible failures come from a run that could not read them.

    With `tests_to_come`, the command may name a test file that the builder is yet to write.
    """
    hidden = hidden_files(tree, hidden_tests)
    report = _measure(tester, tree, quiet=bool(hidden), tests_to_come=tests_to_come)
    if hidden:
        visible = tester.run(without_hidden(tree, hidden, tester.suite.command))
        for name, case in report.cases.items():
            seen = visible.cases.get(name)
            if not (seen or case.path or name == COMMAND):
                case.path = hidden[0]  # JUnit XML need not say which file a test is in
            if case.failure and case.path not in hidden:
                case.failure = (seen and seen.failure) or Failure(message="It fails only beside the hidden tests.")
        report.output = visible.output
    report.concealed = bool(hidden_tests)
    mask_failures(report, tree)
    return report


def _measure(tester: Tester, tree: Tree, quiet: bool, tests_to_come: bool) -> Report:
    report = tester.run(tree, Plan(retry=True), quiet=quiet)
    _check_it_ran(tester, tree, report, tests_to_come)
    # A test that passes at its second try may be flaky, or may have found a real fault in a first call.
    suspects = {name for name, passes in report.repeats.items() if any(passes)}
    flaky = {name for name in suspects if wavers(report.repeats[name])}
    for _ in range(2):
        if suspects - flaky:
            again = tester.run(tree, Plan(retry=True), quiet=True)
            flaky |= {name for name in suspects if Outcomes(again).passed(name) or wavers(again.repeats.get(name, []))}
    report.flaky = sorted(flaky)
    return report


def wavers(passes: Sequence[bool]) -> bool:
    """Whether a test failed again after it had passed."""
    return True in passes and not all(passes[passes.index(True) :])


def _check_it_ran(tester: Tester, tree: Tree, report: Report, tests_to_come: bool) -> None:
    command, timeout = tester.suite.command, tester.suite.timeout
    if report.problem:
        remedy = f"It may be held back by {_LANDLOCK}" if report.sandbox == "landlock" else "Correct `services`."
        raise BaselineError(f"{report.problem}\n{remedy}")
    if report.exceeded == "disk":
        raise BaselineError(
            "The tests filled the disk, or their share of it: free some space, or have them write less."
        )
    if report.exceeded == "time":
        hung = [case.seconds for case in report.cases.values() if case.failure and case.failure.exception == HANG]
        if max(hung, default=0) < sum(case.seconds for case in report.cases.values() if case.outcome == "passed"):
            raise BaselineError(f"The tests take longer than {timeout:g} s: raise `test_timeout`, or run fewer.")
    if list(report.cases) != [COMMAND] or report.exit_code == 0:
        return
    cause = _CANNOT_START.search(report.output)
    if (
        cause
        and "file or directory not found" in cause[0]
        and (tests_to_come or not any(map(is_test_path, tree.entries)))
    ):
        report.cases.clear()  # no tests yet: the builder will add them
    elif cause or report.exit_code in (126, 127):
        said = cause[0] if cause else report.output.strip().rpartition("\n")[2]
        raise BaselineError(
            f"The test command `{command}` cannot run ({said[:300]}): "
            "correct it, or give the project an environment that has what it needs."
        )


def choose_targets(baseline: Report, named: Sequence[str], known_failures: Sequence[str]) -> list[str]:
    """The tests that must go from failing to passing."""
    outcomes = Outcomes(baseline, known_failures)
    if named:
        targets = list(dict.fromkeys(test for name in named for test in _not_passing(outcomes, name)))
        if not targets:
            raise BaselineError(f"The target tests pass already ({listed(named)}): name tests that fail, or none.")
    else:
        left_out = outcomes.excused.union(baseline.flaky)
        targets = [name for name in baseline.having("failed") if name not in left_out]
    if baseline.sandbox == "landlock" and (
        denied := [name for name in targets if _needs_bubblewrap(baseline.cases.get(name))]
    ):
        raise BaselineError(f"No patch can make {listed(denied, 3)} pass in {_LANDLOCK}")
    return targets


def _not_passing(outcomes: Outcomes, name: str) -> list[str]:
    report = outcomes.report
    if tests := outcomes.find(name):
        wanted = [test for test in tests if len(tests) == 1 or test not in outcomes.excused]
        failed = [test for test in wanted if report.cases[test].outcome == "failed"]
        return failed or ([] if any(map(outcomes.passed, wanted)) else wanted)
    # Where a file could not be loaded, the names of its tests are not known yet.
    name = name.strip().removeprefix("./")
    unloaded = {test for test in report.having("failed") if test == COMMAND or "::" not in test}
    around = groups(name, name.partition("::")[0]) | {COMMAND}
    if any(test in around or report.cases[test].path in around for test in unloaded) or (
        name.isidentifier() and any(report.cases[test].path == test for test in unloaded)
    ):
        return [name]
    close = get_close_matches(name, report.cases, n=1)
    advice = f"did you mean {close[0]}?" if close else "name it as the test runner does."
    raise BaselineError(f"The test command runs no test named {name}: {advice}")


def _needs_bubblewrap(case: Case | None) -> bool:
    if case is None or case.failure is None:
        return False
    failure = case.failure
    place = " ".join([failure.origin, failure.message, *(frame.source for frame in failure.frames[-1:])])
    return bool(_DENIED.search(failure.message) and _NEEDS_BUBBLEWRAP.search(place))
