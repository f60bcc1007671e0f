"""A run that gives up keeps its best work on a branch, and says where it stands."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from runs.coding.risk import configures_ci
from runs.coding.secrets import mask
from runs.delivery.repository import Blocked, Moved, RepositoryError, is_local
from runs.effects import deliveries, pulls
from runs.models import Attempt, Delivery, Phase
from runs.state.outcomes import Fail
from runs.work.assessment import Assessment
from runs.work.workbench import Workbench
from sandbox.git.mirror import Conflict
from sandbox.git.tree import Tree
from sandbox.services import ServiceError

ADVICE = {
    "attempts_exhausted": "Resume it with guidance, name a stronger builder, or split the goal.",
    "stuck": "The builder repeats itself. Resume it with guidance, or name a stronger builder.",
    "budget_exhausted": "Resume it with a larger budget, raise the policy's phase or monthly cap, or split the goal.",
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
    base = bench.tree(run.base)
    # [skip ci] stops only the workflows of pushes and pull requests, and a new workflow may name another event.
    held_back = {path: old for path, old, _ in tree.differences(base) if configures_ci(path)}
    if held_back and not is_local(run.project.repo):
        tree = tree.with_entries(held_back)
        lines += _listed("Not pushed, as nobody has approved it", list(held_back))
    if tree != base and not run.replay_of_id:
        lines += _keep(bench, tree, "\n".join(lines))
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


def _keep(bench: Workbench, tree: Tree, remains: str) -> list[str]:
    run, lease, kind = bench.run, bench.lease, Delivery.Kind.BEST_WORK
    assert lease
    kept = run.deliveries.filter(target=run.branch).exclude(kind=Delivery.Kind.DRAFT).last()
    if kept and kept.kind == kind and bench.tree(kept.commit) == tree:
        commit = kept.commit
    else:
        # Nobody has approved this work, so a push must not set the host's workflows running on it.
        commit = bench.commit(
            tree, run.base, f"Unfinished: {mask(run.title)}\n\n[skip ci]\n\nAutoplatform-Run: {run.id}"
        )
    try:
        deliveries.carry_out(lease, run, kind, partial(deliveries.publish, bench), target=run.branch, commit=commit)
    except (RepositoryError, Moved, Blocked) as error:
        return [f"Its best work could not be put on the branch {run.branch}: {error}"]
    lines = [f"Its best work, which is not verified, is on the branch {run.branch}."]
    if run.policy.github and (run.policy.github.draft_on_failure or run.deliveries.exclude(number=None).exists()):
        try:
            lines.append(f"It is in the draft {pulls.open_pull(lease, commit, remains=remains).link}.")
        except ServiceError as error:
            lines.append(f"No draft could be opened. {error}")
    return lines


def _listed(label: str, names: Sequence[str]) -> list[str]:
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return [f"{label}: {', '.join(names[:MOST_NAMES])}{more}."] if names else []
