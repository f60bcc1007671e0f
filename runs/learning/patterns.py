"""Keeping patterns: learning them from a phase, merging duplicates, and scoring them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Greatest

from approvals.ledger.actors import SYSTEM, Actor
from approvals.ledger.append import record, writing
from runs.coding.proof.layout import hidden_matcher
from runs.learning import wording
from runs.learning.matching import reindex, situation_of
from runs.learning.situation import MOST_FILES, Situation
from runs.models import Artifact, Attempt, Encounter, Pattern, PatternSource, Phase, Project, Run
from runs.work.assessment import cleaned

Kind, State, Outcome = Pattern.Kind, Pattern.State, Attempt.Outcome
# A pattern retires once it has lost this often, and more than twice as often as it has won.
LOSSES_TO_RETIRE = 5


def learn_from(phase: Phase) -> None:
    """A lesson for the situation that the phase began in, and one for the last, where that was another."""
    attempts = list(phase.attempts.filter(chosen=True, base=phase.base).select_related("diff").order_by("id"))
    encounters = {encounter.number: encounter for encounter in phase.encounters.all()}
    attempts = [attempt for attempt in attempts if attempt.number in encounters]
    accepted = phase.accepted if phase.state == Phase.State.SUCCEEDED else None
    _score(phase, accepted)
    if not attempts:
        return
    first, last = (Situation(**encounters[attempt.number].situation) for attempt in (attempts[0], attempts[-1]))
    worked, failed = wording.change(accepted) if accepted else "", wording.dead_ends(attempts)
    doubted = bool(accepted and accepted.doubted)
    _keep_lesson(phase, with_files(first, accepted.files if accepted else []), worked, failed, doubted)
    earlier = [attempt for attempt in attempts[:-1] if attempt.kept or attempt.outcome == Outcome.SCORE]
    if accepted and earlier and (last.error_class, last.signature) != (first.error_class, first.signature):
        _keep_lesson(phase, last, wording.change(accepted, since=earlier[-1]), "", doubted)


def with_files(situation: Situation, files: list[str]) -> Situation:
    return replace(situation, files=list(dict.fromkeys([*situation.files, *files]))[:MOST_FILES])


def _keep_lesson(phase: Phase, situation: Situation, worked: str, failed: str, doubted: bool) -> None:
    if worked or failed:
        pattern = keep(
            phase.run,
            situation,
            essence=worked.partition("\n")[2],
            kind=Kind.FIX if worked else Kind.WARNING,
            state=State.HELD if worked and doubted else State.ACTIVE,
            worked=worked,
            failed=failed,
            lesson=wording.lesson(situation, worked, failed),
        )
        PatternSource.objects.get_or_create(pattern=pattern, run=phase.run, phase=phase)
        recount(pattern)


def recount(pattern: Pattern) -> None:
    Pattern.objects.filter(pk=pattern.pk).update(seen=pattern.sources.count())


def keep(run: Run, situation: Situation, essence: str, **fields: Any) -> Pattern:
    """The new pattern, or the one that says the same of the same situation. That keeps its state and its record."""
    about = [] if situation.is_telling else sorted(situation.subjects or situation.words)
    identity = [situation.error_class, situation.signature, about, essence.split()]
    pattern, is_new = Pattern.objects.get_or_create(
        project=run.project,
        fingerprint=hashlib.sha256(json.dumps(identity).encode()).hexdigest(),
        defaults={"run": run, **cleaned(asdict(situation) | fields)},
    )
    if is_new:
        reindex(pattern)
    _put_on_record(pattern, "learned" if is_new else "merged", SYSTEM, run.id)
    return pattern


def alter(pattern: Pattern, event: str, actor: Actor = SYSTEM, run: str = "", **fields: Any) -> Pattern:
    for name, value in fields.items():
        setattr(pattern, name, value)
    pattern.save(update_fields=list(fields))
    reindex(pattern)
    _put_on_record(pattern, event, actor, run)
    return pattern


def _put_on_record(pattern: Pattern, event: str, actor: Actor, run: str) -> None:
    lesson = Artifact.store(pattern.lesson).digest
    record(f"pattern.{event}", actor, run=run, project=pattern.project.name, pattern=pattern.pk, lesson=lesson)


def search(rows: QuerySet[Pattern], text: str) -> QuerySet[Pattern]:
    return rows.filter(Q(lesson__icontains=text) | Q(signature__icontains=text) | Q(error_class__icontains=text))


def hide(project: Project, hidden_tests: Sequence[str]) -> None:
    """In the transaction that adopts a policy: blank what was learned from tests that it hides."""
    hidden = hidden_matcher(hidden_tests)
    for pk in [pk for pk, files in project.patterns.values_list("pk", "files").iterator() if any(map(hidden, files))]:
        blank: dict[str, Any] = asdict(Situation()) | {
            "worked": "",
            "failed": "",
            "lesson": "Erased: it came from a hidden test.",
        }
        alter(Pattern.objects.get(pk=pk), "erased", state=State.DISABLED, **blank)


def taught_by(run: Run) -> QuerySet[Pattern]:
    return Pattern.objects.filter(pk__in=PatternSource.objects.filter(run=run).values("pattern"))


def confirm(run: Run) -> None:
    """Work that the proof doubted is delivered only once the final tree is proven, or a person approves."""
    if (held := taught_by(run).filter(state=State.HELD)).exists():
        with writing():
            for pattern in held:
                alter(pattern, "confirmed", run=run.id, state=State.ACTIVE)


def disown(run: Run, why: str, actor: Actor = SYSTEM) -> None:
    """A person has turned the run's work down: what it taught is now a warning, and what it was shown has not won."""
    for pattern in taught_by(run).filter(kind=Kind.FIX):
        if pattern.state == State.HELD:  # it may be a fake, which is never quoted
            failed = f"- A change whose proof was in doubt: {why}."
        else:
            failed = f"- This passed the tests, but {why}, in {pattern.worked}"
        fields = {"kind": Kind.WARNING, "worked": "", "failed": failed, "worded_by": "", "promoted": False}
        state = State.ACTIVE if pattern.state == State.HELD else pattern.state
        lesson = wording.lesson(situation_of(pattern), "", failed)
        alter(pattern, "disowned", actor, run.id, state=state, lesson=lesson, **fields)
    for phase in run.phases.filter(encounters__won=True):
        _score(phase, None)


def _score(phase: Phase, accepted: Attempt | None) -> None:
    """A phase counts once for each pattern that it was shown, however often it is resumed."""
    before = _results(phase)
    judged = phase.encounters.filter(number__lte=phase.attempts_made)
    judged.update(won=False)
    if accepted:
        judged.filter(number=accepted.number).update(won=True)
    for pk, won in _results(phase).items():
        wins, losses = won - (before.get(pk) is True), (not won) - (before.get(pk) is False)
        rows = Pattern.objects.filter(pk=pk)
        rows.update(wins=_moved("wins", wins), losses=_moved("losses", losses))
        unhelpful = rows.filter(losses__gte=LOSSES_TO_RETIRE, losses__gt=2 * F("wins"))
        for pattern in unhelpful.filter(state=State.ACTIVE, pinned=False):
            alter(pattern, "retired", state=State.RETIRED)


def _moved(field: str, by: int) -> Greatest:
    return Greatest(F(field) + by, 0)  # enabling a pattern clears its record


def _results(phase: Phase) -> dict[int, bool]:
    shown = Encounter.objects.filter(phase=phase, withheld=False, pattern__isnull=False, won__isnull=False)
    return {pk: bool(won) for pk, won in shown.order_by("won").values_list("pattern", "won")}
