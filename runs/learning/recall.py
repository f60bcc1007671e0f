"""What an attempt is told of earlier work."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict

from django.db.models import F

from runs.coding.builder import Task
from runs.coding.context.excerpts import characters, clipped
from runs.coding.context.files import Files
from runs.coding.proof.layout import hidden_matcher
from runs.learning import wording
from runs.learning.matching import best_match
from runs.learning.situation import Situation, of_report, signature_of, words_of
from runs.models import Attempt, Encounter, Pattern, Phase
from runs.state.transitions import note
from runs.work.assessment import Assessment, cleaned


def meet(phase: Phase, task: Task, history: Sequence[Attempt]) -> Encounter:
    """Not yet stored."""
    run, situation = phase.run, _situation(task, history)
    hidden = hidden_matcher(task.hidden_tests)

    def usable(pattern: Pattern) -> bool:
        # A run has its own comments and failures in the prompt already.
        is_own = pattern.run_id == run.id and (
            pattern.kind == Pattern.Kind.COMMENT or pattern.sources.filter(phase=phase).exists()
        )
        return not is_own and not any(map(hidden, pattern.files))

    return Encounter(
        phase=phase,
        number=phase.attempts_made + 1,
        situation=cleaned(asdict(situation)),
        pattern=best_match(run.project_id, situation, usable) if run.policy.patterns else None,
        withheld=_lot(phase) < run.policy.pattern_holdout,
    )


def _situation(task: Task, history: Sequence[Attempt]) -> Situation:
    if history and history[-1].outcome == Attempt.Outcome.SCORE:
        complaint = wording.complaint(history[-1]).split(": ", 2)[-1]  # less the score and the place
        return Situation("LowScore", signature_of(complaint), (), history[-1].files[:1], words_of(task.goal))
    failing = task.targets
    if kept := next((attempt for attempt in reversed(history) if attempt.kept), None):
        evidence = Assessment.model_validate(kept.assessment).evidence
        failing = [*evidence.broken, *evidence.still_failing]
    named = [path for path, _ in Files(task.tree, task.hidden_tests).named_in(task.goal[:4000])]
    return of_report(task.goal, task.report, failing, task.hidden_tests, named)


def _lot(phase: Phase) -> float:
    """From 0 to 1, and the same for a phase whichever worker draws it."""
    return int.from_bytes(hashlib.sha256(f"{phase.run_id}/{phase.key}".encode()).digest()[:4]) / 2**32


def lesson_for(encounter: Encounter) -> list[str]:
    if encounter.pattern is None or encounter.withheld:
        return []
    text = f"A lesson from an earlier run, which may not apply here. {encounter.pattern.lesson}"
    return [clipped(text, characters(encounter.phase.run.policy.lesson_tokens))]


def store(encounter: Encounter) -> None:
    """An attempt that is made again after a crash keeps its first encounter, like the reply that it paid for."""
    phase, pattern = encounter.phase, encounter.pattern
    earlier = dict(phase.encounters.values_list("number", "pattern"))
    if encounter.number in earlier:
        return
    encounter.save()
    if pattern:
        if not encounter.withheld and pattern.pk not in earlier.values():
            Pattern.objects.filter(pk=pattern.pk).update(uses=F("uses") + 1)
        kind = "pattern.withheld" if encounter.withheld else "pattern.shown"
        note(phase.run, kind, pattern=pattern.pk, phase=phase.key, attempt=encounter.number)
