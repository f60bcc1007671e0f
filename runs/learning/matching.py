"""Finding the one pattern that fits a situation, if any does."""

from collections.abc import Callable, Collection, Iterator

from runs.learning import cues
from runs.learning.situation import Situation
from runs.models import Pattern, PatternCue

# Goals that have this share of their words in common are about the same thing.
SAME_TOPIC = 0.5
# And messages that have this share, and quote the same names, say the same.
SAME_MESSAGE = 0.75
# Among patterns that fit equally, a person's word comes first.
_KIND_BONUS = {Pattern.Kind.COMMENT.value: 0.5, Pattern.Kind.FIX.value: 0.2, Pattern.Kind.WARNING.value: 0.0}
_PIN_BONUS = 1.0


def situation_of(pattern: Pattern) -> Situation:
    return Situation(pattern.error_class, pattern.signature, pattern.subjects, pattern.files, pattern.words)


def keys_of(pattern: Pattern) -> list[int]:
    if pattern.state != Pattern.State.ACTIVE:
        return []
    scope = cues.EVERYWHERE if pattern.promoted else pattern.project_id
    found = set(_cues(situation_of(pattern), _is_broad(pattern)))
    return [cues.key(scope, cue) for cue in found]


def reindex(pattern: Pattern) -> None:
    pattern.cues.all().delete()
    PatternCue.objects.bulk_create(PatternCue(key=key, row=pattern) for key in keys_of(pattern))


def best_match(project_id: int, now: Situation, usable: Callable[[Pattern], bool] = bool) -> Pattern | None:
    keys = [cues.key(scope, cue) for cue in _cues(now, broad=True) for scope in (project_id, cues.EVERYWHERE)]
    found = Pattern.objects.filter(pk__in=cues.candidates(PatternCue, keys))
    fitting = [
        (score + _standing(pattern), pattern.pk, pattern)
        for pattern in found
        if pattern.state == Pattern.State.ACTIVE and (pattern.project_id == project_id or pattern.promoted)
        if (score := _fit(pattern, now))
    ]
    return next((pattern for _, _, pattern in sorted(fitting, reverse=True) if usable(pattern)), None)


def _is_broad(pattern: Pattern) -> bool:
    """Whether it is about a kind of work, and not about one failure."""
    return pattern.kind == Pattern.Kind.COMMENT or not pattern.error_class


def _cues(situation: Situation, broad: bool) -> Iterator[str]:
    if error := situation.error_class:
        yield f"signature {error} {situation.signature}"
        yield from (f"subject {error} {subject}" for subject in situation.subjects)
        if situation.is_telling:
            # A message that differs in a word or two still has its beginning or its end.
            words = situation.shape.split()
            yield from (f"part {error} {situation.names} {part}" for part in (words[:2], words[-2:]))
    if broad:
        yield from (f"file {path}" for path in situation.files)
        yield from (f"word {word}" for word in situation.words)


def _fit(pattern: Pattern, now: Situation) -> float:
    """Zero for a pattern that does not apply: a wrong lesson does more harm than none."""
    then = situation_of(pattern)
    topic, files = _overlap(then.words, now.words), _overlap(then.files, now.files)
    subjects = _overlap(then.subjects, now.subjects)
    error = bool(now.error_class) and then.error_class == now.error_class
    likeness = _overlap(set(then.shape.split()), set(now.shape.split())) if error else 0
    same_shape = error and then.shape == now.shape
    same_message = (same_shape or likeness >= SAME_MESSAGE) and then.names == now.names
    same_topic = topic >= SAME_TOPIC and len(set(then.words) & set(now.words)) >= min(2, len(now.words))
    applies = (
        (same_message and now.is_telling)
        or (error and subjects and (same_shape or likeness >= SAME_TOPIC or same_topic))
        or (_is_broad(pattern) and same_topic)
        or (pattern.kind == Pattern.Kind.COMMENT and files)
    )
    return 2 * same_message + likeness + 2 * subjects + files + topic if applies else 0


def _standing(pattern: Pattern) -> float:
    record = (pattern.wins + 1) / (pattern.wins + pattern.losses + 2)
    return _KIND_BONUS[pattern.kind] + _PIN_BONUS * pattern.pinned + record / 2


def _overlap(one: Collection[str], other: Collection[str]) -> float:
    return 2 * len(set(one) & set(other)) / (len(one) + len(other)) if one and other else 0
