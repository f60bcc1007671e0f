"""A run that gives up keeps its best work on a branch, and says where it stands."""

from collections.abc import Sequence
from contextlib import suppress

from runs import deliveries
from runs.assessment import Assessment
from runs.delivery.repository import Blocked, Moved, RepositoryError
from runs.models import Attempt, Delivery, Phase
from runs.outcomes import Fail
from runs.workbench import Workbench
from sandbox.git.mirror import Conflict

ADVICE = {
    "attempts_exhausted": "Resume it with guidance, name a stronger builder, or split the goal.",
    "stuck": "The builder repeats itself. Resume it with guidance, or name a stronger builder.",
    "budget_exhausted": "Resume it with a larger budget, or split the goal.",
    "failure_rate": "Mend the common cause, then resume it.",
    "provider_error": "Resume it once the provider works.",
}
HONEST = (Attempt.Outcome.TESTS, Attempt.Outcome.SCORE, Attempt.Outcome.REVIEW)
MOST_NAMES = 5


def wind_up(bench: Workbench) -> Fail:
    run = bench.run
    lines = [run.detail]
    tree = bench.tree(run.head)
    phases = run.phases.exclude(kind=Phase.Kind.WHOLE)
    if done := phases.filter(state=Phase.State.SUCCEEDED).count():
        lines.append(f"Achieved: {done} of {run.phases.count()} phases.")
    if best := _best_attempt(bench):
        evidence = Assessment.model_validate(best.assessment).evidence
        lines += _listed("Now passing", evidence.fixed) + _listed("Still failing", evidence.still_failing)
        lines += _listed("Broken by it", evidence.broken)
        with suppress(Conflict):
            tree = bench.mirror.replay(bench.tree(best.base), bench.tree(best.commit), tree)
    elif not done:
        lines += ["Nothing usable was achieved.", *_listed("Still failing", run.targets)]
    if tree != bench.tree(run.base) and not run.replay_of_id:
        lines.append(
            _keep(bench, bench.commit(tree, run.base, f"Unfinished: {run.title}\n\nAutoplatform-Run: {run.id}"))
        )
    if advice := ADVICE.get(run.reason):
        lines.append(f"What to try: {advice}")
    return Fail(run.reason, "\n".join(lines))


def _best_attempt(bench: Workbench) -> Attempt | None:
    """Of the first phase that failed. Faked and refused patches are nobody's best work."""
    phase = bench.run.phases.filter(state=Phase.State.FAILED).order_by("id").first()
    attempts = phase.attempts.filter(outcome__in=HONEST) if phase else []

    def progress(attempt: Attempt) -> tuple[int, int]:
        evidence = Assessment.model_validate(attempt.assessment).evidence
        return len(evidence.fixed) - len(evidence.broken), attempt.pk

    return max(attempts, key=progress, default=None)


def _keep(bench: Workbench, commit: str) -> str:
    run, lease = bench.run, bench.lease
    assert lease
    kind = Delivery.Kind.BEST_WORK
    begun = run.deliveries.filter(kind=kind, state=Delivery.State.INTENDED).last()
    delivery = begun or deliveries.intend(lease, run, kind, target=run.branch, commit=commit)
    try:
        bench.tree(delivery.commit)
        deliveries.publish(bench, delivery)
    except (RepositoryError, Moved, Blocked) as error:
        deliveries.conclude(lease, delivery, Delivery.State.FAILED, str(error))
        return f"Its best work could not be put on the branch {run.branch}: {error}"
    deliveries.conclude(lease, delivery, Delivery.State.DONE)
    return f"Its best work, which is not verified, is on the branch {run.branch}."


def _listed(label: str, names: Sequence[str]) -> list[str]:
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return [f"{label}: {', '.join(names[:MOST_NAMES])}{more}."] if names else []
