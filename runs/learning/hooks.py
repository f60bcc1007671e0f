"""Where the engine calls learning. Each hook may be repeated, skips replays, and cannot fail a run."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from approvals.ledger.actors import Actor
from approvals.models import ApprovalRequest
from runs.coding.builder import Task
from runs.learning import capabilities, comments, patterns, recall, surveys
from runs.learning.follow_up import follow_up
from runs.learning.reflection import reflect
from runs.models import Attempt, Delivery, Encounter, ModelCall, PatternSource, Phase, Run
from runs.state.leases import LeaseLost
from runs.state.outcomes import Ask, Done, Fail, Next, Outcome
from runs.work.workbench import Workbench
from sandbox.git.tree import Tree

log = logging.getLogger(__name__)
Stage = Run.Stage
ENDINGS = (Done, Fail, Ask, Next)


@contextmanager
def harmless(what: str) -> Iterator[None]:
    try:
        yield
    except LeaseLost:
        raise
    except Exception:
        log.exception("Could not %s. All else goes on.", what)


def reusable(run: Run, goal: str, tree: Tree) -> dict[str, str]:
    """A line about each capability that bears on the goal, by the way its definition begins."""
    with harmless("look up capabilities"):
        found = capabilities.relevant(run.project_id, goal, tree, run.policy.hidden_tests)
        return {"".join(row.signature.partition("(")[:2]): capabilities.described(row) for row in found}
    return {}


def before_attempt(phase: Phase, task: Task, history: Sequence[Attempt]) -> tuple[Task, Encounter | None]:
    """The task with what earlier runs can add to it."""
    if phase.run.replay_of_id:
        return task, None
    task = replace(task, reusable=reusable(phase.run, task.goal, task.tree))
    with harmless("recall a lesson"):
        encounter = recall.meet(phase, task, history)
        return replace(task, notes=[*task.notes, *recall.lesson_for(encounter)]), encounter
    return task, None


def attempt_opened(encounter: Encounter | None) -> None:
    """In the transaction that opens the attempt."""
    if encounter:
        with harmless("record a lesson's use"), transaction.atomic():
            recall.store(encounter)


def phase_ended(phase: Phase) -> None:
    """In the transaction that ends the phase, so no crash can come between the two."""
    if not phase.run.replay_of_id:
        with harmless("learn from a phase"), transaction.atomic():
            patterns.learn_from(phase)


def after_step(bench: Workbench, outcome: Outcome) -> None:
    """Before the outcome is recorded. After a crash the step comes to the same outcome, and this is done again."""
    run = bench.run
    if run.replay_of_id:
        return
    if run.stage == Stage.PREFLIGHT and isinstance(outcome, Next):
        _learn_comments(run.project.name)
        with harmless("index the repository"):
            if not run.packs.filter(commit=run.base).exists():  # uncommitted work is not on the branch
                surveys.want(run.project, run.base, run.created_at)
    elif run.stage == Stage.DELIVER:
        _after_delivery(bench, outcome)
    if run.policy.reflector and run.stage in (Stage.DELIVER, Stage.WIND_UP) and isinstance(outcome, ENDINGS):
        with harmless("word a lesson"):
            reflect(bench)


def _after_delivery(bench: Workbench, outcome: Outcome) -> None:
    run, lease = bench.run, bench.lease
    assert lease
    if isinstance(outcome, Fail) and outcome.reason == "rejected":
        with harmless("learn from a rejection"), lease.writing():
            patterns.disown(run, "a reviewer rejected it")
    if not (isinstance(outcome, Done) or (isinstance(outcome, Next) and outcome.stage == Stage.RELEASE)):
        return
    with harmless("confirm lessons"):
        patterns.confirm(run)
    if not run.deliveries.filter(kind=Delivery.Kind.MERGE, state=Delivery.State.DONE).exists():
        return
    if run.reverts:
        with harmless("learn from a revert"), lease.writing():
            patterns.disown(run.reverts, "it was reverted")
    with harmless("register capabilities"):
        commit = outcome.commit if isinstance(outcome, Done) else outcome.fields["commit"]
        surveys.register_merge(run, bench.tree(run.base), bench.tree(run.head), bench.tree(commit), commit)
    with harmless("start the follow-up"):
        follow_up(bench)


def request_settled(run: Run, request: ApprovalRequest, actor: Actor) -> None:
    """In the transaction of the decision."""
    turned_down = request.state in ("rejected", "changes_requested")
    if turned_down and request.kind in ("merge", "plan") and not run.replay_of_id:
        with harmless("learn from a rejection"), transaction.atomic():
            if request.kind == "merge":
                patterns.disown(run, "a reviewer turned it down", actor)
            if request.decisions.exclude(decision="approve").exclude(comment="").exists():
                PatternSource.objects.create(run=run, request=request)


def after_decision(request: ApprovalRequest) -> None:
    """If a crash comes first, the project's next run does it."""
    if request.state != "approved":
        _learn_comments(request.project)


def _learn_comments(project: str) -> None:
    with harmless("learn from a comment"):
        for source in comments.unscreened().filter(run__project__name=project).order_by("-id"):
            comments.learn_comment(source)


def index_for(seconds: float, run_id: str = "") -> None:
    """Go on with the surveys that are behind, or with that of one run's project, while that delays no run."""
    deadline = time.monotonic() + seconds
    for survey in surveys.behind().filter(**{"project__runs": run_id} if run_id else {}):
        with harmless(f"index {survey.project}"):
            while _is_a_lull(run_id) and surveys.step(survey.project) and time.monotonic() < deadline:
                time.sleep(0.02)  # others want the write lock too


def _is_a_lull(run_id: str) -> bool:
    """A model is thinking, or a server's workers are idle. A terminal must not keep its user waiting for the latter."""
    now, active = timezone.now(), Run.objects.filter(state__in=Run.ACTIVE, **{"pk": run_id} if run_id else {})
    asked = ModelCall.objects.filter(run__in=active, state=ModelCall.State.RESERVED)
    if asked.filter(created_at__lt=now - timedelta(seconds=0.5)).exists():
        return True
    return not run_id and not active.filter(Q(lease_until__gt=now) | Q(phases__lease_until__gt=now)).exists()
