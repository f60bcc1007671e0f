"""What a reviewer said on turning work down is a lesson too."""

from dataclasses import replace

from django.db.models import QuerySet

from approvals.ledger.append import writing
from runs.learning import patterns
from runs.learning.screening import screen_for
from runs.learning.situation import Situation, words_of
from runs.models import Attempt, Encounter, Pattern, PatternSource

LONGEST = 600


def unscreened() -> QuerySet[PatternSource]:
    """Screening reads the repository, which cannot be done in the transaction of the decision."""
    return PatternSource.objects.filter(pattern=None).select_related("run__project", "request")


def learn_comment(source: PatternSource) -> None:
    run, request = source.run, source.request
    assert request
    said = request.decisions.exclude(decision="approve").order_by("id").values_list("comment", flat=True)
    comment = screen_for(run)(" ".join(said)).strip()[:LONGEST]
    first = Encounter.objects.filter(phase__run=run).order_by("id").first()
    changed = Attempt.objects.filter(phase__run=run, outcome=Attempt.Outcome.ACCEPTED).values_list("files", flat=True)
    situation = replace(Situation(**first.situation) if first else Situation(), words=words_of(run.goal))
    situation = patterns.with_files(situation, [path for files in changed for path in files])
    with writing():
        if (waiting := PatternSource.objects.filter(pk=source.pk, pattern=None)).exists():
            lesson = f"A reviewer turned similar work down: {comment}"
            pattern = patterns.keep(run, situation, comment, kind=Pattern.Kind.COMMENT, failed=comment, lesson=lesson)
            waiting.update(pattern=pattern)
            patterns.recount(pattern)
