"""Deciding whether a run solved its task. Nothing found here goes back to a builder or into a pattern."""

from runs.coding.proof.layout import is_test_path
from runs.evaluation.results import Result, Step
from runs.evaluation.tasks import Task
from runs.models import Attempt, Encounter, Run
from runs.work.workbench import Workbench

Outcome = Attempt.Outcome
TESTS_PASSED = (Outcome.ACCEPTED, Outcome.SCORE, Outcome.REVIEW)


def grade(run: Run, task: Task) -> Result:
    bench = Workbench(run)
    attempts = list(Attempt.objects.filter(phase__run=run, chosen=True).order_by("id"))
    accepted = run.state == Run.State.SUCCEEDED or run.reason == "merge_approval"
    solved = accepted and _passes_held_out(bench, task, run.commit)
    # One try means one for each phase, where a planner made several.
    tries = 1 + sum(attempt.outcome != Outcome.ACCEPTED for attempt in attempts)
    shown = Encounter.objects.filter(phase__run=run, withheld=False)
    patterns = {(encounter.phase_id, encounter.number): encounter.pattern_id for encounter in shown}
    steps = [
        Step(
            number=attempt.number,
            outcome=attempt.outcome,
            error_class=attempt.error_class,
            tokens=attempt.tokens,
            seconds=round(attempt.seconds, 2),
            pattern=patterns.get((attempt.phase_id, attempt.number)),
        )
        for attempt in attempts
    ]
    return Result(
        run=run.id,
        accepted=accepted,
        solved=solved,
        solved_at=tries if solved else None,
        first_patch_passes=solved if tries == 1 else _passes(bench, task, attempts[0]),
        reason="" if solved else "held_out_tests" if accepted else run.reason,
        tokens=run.tokens,
        seconds=round(run.seconds_used, 2),
        attempts=steps,
    )


def _passes(bench: Workbench, task: Task, attempt: Attempt) -> bool:
    if not task.held_out:
        return attempt.outcome in TESTS_PASSED
    return attempt.outcome != Outcome.FAKED and bool(attempt.commit) and _passes_held_out(bench, task, attempt.commit)


def _passes_held_out(bench: Workbench, task: Task, commit: str) -> bool:
    if not task.held_out:
        return True
    result = bench.tree(commit)
    visible = dict.fromkeys(path for path in result.entries if is_test_path(path))
    support = {path: text for path, text in task.files.items() if path in visible and not _is_a_test(path)}
    tree = result.with_files(visible | {path: text.encode() for path, text in (support | task.held_out).items()})
    report = bench.tester(task.test_command).run(tree)
    outcomes = {case.outcome for case in report.cases.values()}
    return outcomes == {"passed"} and report.exit_code == 0 and not report.exceeded


def _is_a_test(path: str) -> bool:
    """As opposed to the helpers, settings and data of tests."""
    name = path.rpartition("/")[2]
    return name != "conftest.py" and is_test_path(name)
