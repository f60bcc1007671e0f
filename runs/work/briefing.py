"""What a phase has to prove, and what its builder is told."""

from collections.abc import Sequence
from dataclasses import dataclass

from runs.coding.builder import Task
from runs.coding.proof.account import account
from runs.coding.proof.baseline import BaselineError, choose_targets
from runs.coding.proof.outcomes import Outcomes
from runs.coding.proof.prove import Claim
from runs.models import Attempt, Phase, Provider
from runs.state import budget
from runs.work.assessment import Assessment
from runs.work.judging import claim_on, still_to_fix
from runs.work.workbench import Workbench

# A prompt is reserved at a token a byte, which is about four times what it costs.
RESERVED_PER_TOKEN = 5
SMALLEST_WINDOW = 1000


@dataclass(frozen=True)
class Assignment:
    phase: Phase
    command: str
    claim: Claim
    # The phase has no targets of its own; the run's are checked on the final tree.
    proof_deferred: bool


def assignment_of(bench: Workbench, phase: Phase) -> Assignment:
    run, spec = bench.run, phase.spec
    command, base = spec.test_command or run.test_command, bench.tree(phase.base)
    baseline = bench.baseline(base, command)
    if phase.kind == Phase.Kind.WHOLE:
        targets = still_to_fix(baseline, run.targets) if run.resumptions else run.targets
    elif phase.kind == Phase.Kind.REWORK:
        targets = still_to_fix(baseline, spec.target_tests)
    elif spec.target_tests and all(map(Outcomes(baseline).passed, spec.target_tests)):
        targets = []  # an earlier phase got there first
    elif spec.target_tests or spec.test_command:
        targets = choose_targets(baseline, spec.target_tests, bench.policy.known_failures)
    else:
        targets = []
    deferred = not targets and (
        phase.kind == Phase.Kind.REWORK or (phase.kind == Phase.Kind.PART and bool(run.targets))
    )
    claim = claim_on(bench, base, baseline, targets, partial=phase.kind == Phase.Kind.PART)
    return Assignment(phase, command, claim, deferred)


def met_by_earlier_phases(bench: Workbench, assignment: Assignment) -> bool:
    """Whether the phase has targets of its own on the run's base, and none left on its own."""
    spec = assignment.phase.spec
    if (
        assignment.phase.kind != Phase.Kind.PART
        or assignment.claim.targets
        or not (spec.target_tests or spec.test_command)
    ):
        return False
    try:
        at_first = bench.baseline(bench.tree(bench.run.base), assignment.command)
        return bool(choose_targets(at_first, spec.target_tests, bench.policy.known_failures))
    except BaselineError:
        return False


def window(bench: Workbench, provider: Provider) -> int:
    """Prompt tokens: what the model can read, and what the caps can still reserve."""
    left = budget.tokens_left(bench.run, bench.phase) if bench.lease else bench.policy.token_cap
    return min(provider.prompt_tokens, max(SMALLEST_WINDOW, left // RESERVED_PER_TOKEN))


def task_for(bench: Workbench, assignment: Assignment, provider: Provider, history: Sequence[Attempt] = ()) -> Task:
    """`history` holds the chosen attempts on this base, oldest first."""
    phase, claim, hidden = assignment.phase, assignment.claim, bench.policy.hidden_tests
    tree, report, failing = claim.base, claim.baseline, claim.targets
    whole = provider.edit_form == Provider.EditForm.WHOLE
    feedback = [attempt.feedback for attempt in history]
    if whole and history and not _is_worth_repairing(history):
        reason = (
            "It failed the tests, and was undone." if history[-1].outcome == Attempt.Outcome.TESTS else feedback[-1]
        )
        history, feedback = [], [*[""] * (len(history) - 1), reason]
    if kept := next((attempt for attempt in reversed(history) if attempt.kept), None):
        evidence = Assessment.model_validate(kept.assessment).evidence
        evidence.report.output = kept.output.text if kept.output else ""
        tree, report, failing = bench.tree(kept.commit), evidence.report, [*evidence.broken, *evidence.still_failing]
    last = history[-1] if history else None
    return Task(
        goal=phase.spec.goal,
        base=claim.base,
        tree=tree,
        report=report,
        failures=account(report, failing, hidden) if failing else "",
        targets=claim.targets,
        discarded=bench.tree(last.commit) if last and last.commit and not last.kept else None,
        feedback=feedback,
        notes=_notes(bench, phase),
        needs_tests=not claim.targets and not assignment.proof_deferred,
        allowed_paths=phase.spec.allowed_paths,
        hidden_tests=hidden,
        form="whole" if whole else "search",
        window=window(bench, provider),
        approach=0,
        site_packages=bench.environment.site_packages,
    )


def _is_worth_repairing(history: Sequence[Attempt]) -> bool:
    """A small model copies the code that it is shown, mistakes included. Unless it is getting on, it starts afresh."""
    *earlier, last = (len(attempt.assessment["evidence"]["fixed"]) if attempt.assessment else 0 for attempt in history)
    return history[-1].outcome in (Attempt.Outcome.SCORE, Attempt.Outcome.REVIEW) or (
        history[-1].kept and last > max(earlier, default=0)
    )


def _notes(bench: Workbench, phase: Phase) -> list[str]:
    run = bench.run
    notes = [f"This is one part of a larger goal: {run.title}"] if phase.kind == Phase.Kind.PART else []
    return [*notes, *(f"Guidance from a person: {text}" for text in run.guidance), *phase.guidance]
