"""Putting a phase's accepted change onto the run's branch, which other phases may have moved."""

from dataclasses import dataclass

from runs.coding.proof.prove import recheck
from runs.coding.secrets import mask
from runs.models import Attempt
from runs.work.assessment import Assessment
from runs.work.briefing import Assignment
from runs.work.workbench import Workbench
from sandbox.git.mirror import Conflict

MOST_DIFF_CHARACTERS = 8000


@dataclass(frozen=True)
class Clash:
    """The change has to be made again on the new base."""

    feedback: str


def integrate(bench: Workbench, assignment: Assignment, attempt: Attempt, head: str, *, test: bool) -> str | Clash:
    """The commit that follows `head`."""
    if head == attempt.base:
        return attempt.commit
    claim, candidate = assignment.claim, bench.tree(attempt.commit)
    try:
        merged = bench.mirror.replay(claim.base, candidate, bench.tree(head))
    except Conflict as conflict:
        if not bench.run.replay_of_id:
            return _clash(attempt, f"Another phase changed {', '.join(conflict.paths)} in the meantime.")
        # The target had moved under the original run, and a later phase made these files again.
        merged = bench.tree(head).with_undisturbed(claim.base, candidate)
    if test and not bench.run.replay_of_id:
        bench.doing("Testing on the run's branch")
        proven = Assessment.model_validate(attempt.assessment).evidence
        must_pass = {*claim.baseline.having("passed"), *proven.fixed, *proven.added} - {*proven.flaky}
        tester = bench.tester(assignment.command)
        if assignment.command != bench.run.test_command:
            tester.cool(merged)
        evidence = recheck(tester, merged, sorted(must_pass), claim.hidden_tests)
        if evidence.verdict != "proven":
            return _clash(attempt, f"It fails beside what other phases did in the meantime:\n{evidence.feedback}")
    return bench.commit(merged, head, f"Phase {assignment.phase.key}")


def _clash(attempt: Attempt, cause: str) -> Clash:
    diff = mask(attempt.diff.text if attempt.diff else "")[:MOST_DIFF_CHARACTERS]
    return Clash(
        f"Your earlier change was not kept. {cause}\nMake it again on the files as they are now. It was:\n{diff}"
    )
