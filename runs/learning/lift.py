"""Whether patterns help: phases that were shown one, against those from which one was withheld by lot."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, Q

from runs.learning.statistics import difference
from runs.models import Encounter, Phase, PolicyVersion


class Lift(NamedTuple):
    measure: str
    shown: int
    shown_won: int
    withheld: int
    withheld_won: int
    # The difference between the two shares, and its 95% interval. None until there are phases of both kinds.
    lift: float | None = None
    low: float | None = None
    high: float | None = None


def lifts(visible: Sequence[str] | None = None, project: str = "") -> list[Lift]:
    """Only a phase's first match counts: up to there, the two groups were treated alike."""
    # Phases under a policy with no holdout had no chance of being in the other group.
    policies = PolicyVersion.objects.filter(policy_values__pattern_holdout__gt=0, policy_values__pattern_holdout__lt=1)
    if visible is not None:
        policies = policies.filter(project__name__in=visible)
    chosen = [policy.pk for policy in policies.select_related("project") if project in ("", policy.project.name)]
    encounters = Encounter.objects.filter(phase__run__version__in=chosen)
    earlier = Encounter.objects.filter(phase=OuterRef("phase"), number__lt=OuterRef("number"), pattern__isnull=False)
    firsts = encounters.filter(~Exists(earlier), pattern__isnull=False, won__isnull=False)
    measures = {
        "That attempt was accepted": Q(won=True),
        "The phase succeeded": Q(phase__state=Phase.State.SUCCEEDED),
    }
    found = []
    for measure, success in measures.items():
        groups = firsts.values_list("withheld").annotate(won_count=Count("pk", filter=success), all=Count("pk"))
        counts = {withheld: (won, total) for withheld, won, total in groups}
        shown, withheld = counts.get(False, (0, 0)), counts.get(True, (0, 0))
        gap = difference(shown, withheld) if len(counts) == 2 else ()
        found.append(Lift(measure, shown[1], shown[0], withheld[1], withheld[0], *gap))
    return found
