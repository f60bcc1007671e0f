"""One round of a phase: each candidate is proposed, checked, tested and judged, and the best is chosen."""

import hashlib
import time
from dataclasses import replace
from functools import partial

from runs.coding.builder import Edited, HandedOver, Task, Unusable, traced
from runs.coding.checks.refusals import Submission, refusals
from runs.coding.secrets import mask
from runs.learning import hooks as learning
from runs.llm.client import ProviderError
from runs.models import Artifact, Attempt, ModelCall, Provider
from runs.state.budget import BudgetExhausted, Place
from runs.state.transitions import note
from runs.steps.agent import agent_name, delegate
from runs.steps.generate import generate
from runs.steps.review import review
from runs.threads import side_by_side
from runs.work.assessment import Assessment, cleaned
from runs.work.briefing import Assignment, task_for
from runs.work.judging import judge
from runs.work.workbench import Workbench

Outcome = Attempt.Outcome
_BEST_FIRST = (
    *(Outcome.ACCEPTED, Outcome.REVIEW, Outcome.SCORE, Outcome.TESTS),
    *(Outcome.HANDED_OVER, Outcome.REFUSED, Outcome.UNUSABLE, Outcome.FAKED),
)
_JUDGED = (
    *("outcome", "chosen", "kept", "commit", "files", "summary", "diff", "output"),
    *("assessment", "score", "feedback", "error_class", "fingerprint", "seconds"),
)


def attempt_round(
    bench: Workbench, assignment: Assignment, provider: Provider, history: list[Attempt]
) -> list[Attempt]:
    """The candidates that were judged, best first. Nothing of the judgement is stored until `store_round`."""
    lease, phase = bench.lease, assignment.phase
    assert lease
    tester, build = bench.tester(assignment.command), delegate if agent_name(bench.policy) else generate
    tester.warm(assignment.claim.base)
    task = task_for(bench, assignment, provider, history)
    if build is generate:
        task = traced(task, tester)
    task, encounter = learning.before_attempt(phase, task, history)
    with lease.writing():
        learning.attempt_opened(encounter)
        attempts = [_open(bench, assignment, provider, candidate) for candidate in range(bench.policy.candidates)]

    def carry_out(attempt: Attempt) -> Exception | None:
        started = time.monotonic()
        place = Place(
            bench.run, ModelCall.Role.BUILDER, f"{phase.key}/{attempt.number}/{attempt.candidate}", phase, attempt
        )
        try:
            proposal = build(bench, place, provider, replace(task, approach=attempt.candidate))
        except (BudgetExhausted, ProviderError) as error:
            return error  # another candidate may still succeed
        _examine(bench, assignment, place, task, proposal)
        attempt.seconds = time.monotonic() - started
        return None

    errors = side_by_side(carry_out, attempts)
    if errors[0] and all(errors):
        raise errors[0]
    return sorted((attempt for attempt, error in zip(attempts, errors, strict=True) if not error), key=_rank)


def store_round(bench: Workbench, attempts: list[Attempt]) -> None:
    attempts[0].chosen = True
    for attempt in attempts:
        attempt.save(update_fields=_JUDGED)
        facts = {
            "outcome": str(attempt.outcome),
            "commit": attempt.commit,
            "diff": attempt.diff_id,
            "output": attempt.output_id,
        }
        _note(
            bench,
            attempt,
            "finished",
            files=attempt.files,
            score=None if attempt.score is None else f"{attempt.score:g}",
            **facts,
        )


def _open(bench: Workbench, assignment: Assignment, provider: Provider, candidate: int) -> Attempt:
    phase = assignment.phase
    attempt = Attempt.objects.create(
        phase=phase,
        number=phase.attempts_made + 1,
        candidate=candidate,
        model=provider.model,
        agent=agent_name(bench.policy),
        backend=bench.backend.name,
        base=phase.base,
    )
    _note(bench, attempt, "started", model=provider.model, sandbox=attempt.backend)
    return attempt


def _examine(
    bench: Workbench, assignment: Assignment, place: Place, task: Task, proposal: Edited | HandedOver | Unusable
) -> None:
    attempt, claim, spec = place.attempt, assignment.claim, assignment.phase.spec
    assert attempt
    if isinstance(proposal, HandedOver):
        return _stop_short(attempt, Outcome.HANDED_OVER, proposal.reason)
    if isinstance(proposal, Unusable):
        return _stop_short(attempt, Outcome.UNUSABLE, proposal.feedback)
    attempt.summary, attempt.files = cleaned(proposal.summary), cleaned([change.path for change in proposal.patch])
    submission = Submission(
        base=claim.base,
        patch=proposal.patch,
        claimed=proposal.claimed,
        modules=bench.environment.modules,
        python=bench.environment.version,
        allowed_paths=spec.allowed_paths,
        hidden_tests=claim.hidden_tests,
    )
    if refused := refusals(submission):
        return _stop_short(attempt, Outcome.REFUSED, "\n".join(refused), repr(proposal.patch))
    tree = claim.base.with_changes(proposal.patch)
    diff = tree.diff_since(claim.base)
    attempt.commit = bench.commit(tree, attempt.base, f"Phase {spec.key}, attempt {attempt.number}")
    attempt.diff, attempt.fingerprint = Artifact.store(diff), tree.id
    assessment = judge(
        bench,
        assignment.command,
        claim,
        tree,
        category=spec.category,
        proof_deferred=assignment.proof_deferred,
        # An attempt that is made again may bring another patch, which a stored opinion must not cover.
        review=partial(review, bench, replace(place, key=f"{place.key}/review-{tree.id}"), task.goal, diff),
    )
    return _conclude(attempt, assessment)


def _stop_short(attempt: Attempt, outcome: Attempt.Outcome, feedback: str, content: str = "") -> None:
    attempt.outcome, attempt.error_class, attempt.feedback = outcome, str(outcome), cleaned(feedback)
    attempt.fingerprint = hashlib.sha256((attempt.feedback + content).encode()).hexdigest()


def _conclude(attempt: Attempt, assessment: Assessment) -> None:
    evidence, verdict = assessment.evidence, assessment.verdict
    attempt.outcome = Outcome(verdict.cause) if verdict.action == "retry" else Outcome.ACCEPTED
    attempt.kept = attempt.outcome in Attempt.KEPT and not evidence.concerns
    attempt.assessment, attempt.score, attempt.feedback = (
        assessment.stored(),
        assessment.score.total,
        cleaned(verdict.feedback),
    )
    attempt.output = Artifact.store(mask(evidence.report.output))
    attempt.error_class = verdict.cause
    if attempt.outcome == Outcome.TESTS:
        cases = (evidence.report.cases.get(name) for name in [*evidence.broken, *evidence.still_failing])
        exception = next((case.failure.exception for case in cases if case and case.failure), "")
        attempt.error_class = cleaned(
            "hang" if evidence.report.exceeded == "time" else exception[:100] or verdict.cause
        )


def _rank(attempt: Attempt) -> tuple[float, ...]:
    if attempt.assessment is None:
        return (_BEST_FIRST.index(attempt.outcome),)
    assessment = Assessment.model_validate(attempt.assessment)
    progress = len(assessment.evidence.fixed) - len(assessment.evidence.broken)
    size = attempt.diff.size if attempt.diff else 0
    return _BEST_FIRST.index(attempt.outcome), len(assessment.verdict.reasons), -progress, -assessment.score.total, size


def _note(bench: Workbench, attempt: Attempt, event: str, **data: object) -> None:
    where = {"phase": attempt.phase.key, "attempt": attempt.number, "candidate": attempt.candidate}
    note(bench.run, f"attempt.{event}", **where, **data)  # type: ignore[arg-type]
