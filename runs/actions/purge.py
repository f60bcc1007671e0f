"""Purging prompts, replies and logs. The ledger holds only their digests, so it verifies as before."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from approvals.ledger.actors import SYSTEM, Actor
from approvals.ledger.append import writing
from runs.models import Artifact, Attempt, ModelCall, Project, Run
from runs.state.transitions import note


def purge_expired(actor: Actor = SYSTEM, older_than: timedelta | None = None) -> int:
    """Purge runs that ended longer ago than their project's retention period, or than `older_than`."""
    count = 0
    for project in Project.objects.select_related("current"):
        days = project.version.policy.retention_days
        age = timedelta(days=days) if older_than is None and days else older_than
        if age is not None:
            expired = project.runs.filter(purged=False, finished_at__lt=timezone.now() - age)
            for pk in list(expired.values_list("pk", flat=True)):
                with writing():
                    for run in expired.filter(pk=pk):
                        _purge(run, actor)
                        count += 1
    return count


def _purge(run: Run, actor: Actor) -> None:
    Run.objects.filter(pk=run.pk).update(purged=True)
    calls, attempts = run.calls.all(), Attempt.objects.filter(phase__run=run)
    own = Q(pk__in=calls.values("prompt")) | Q(pk__in=calls.values("reply")) | Q(pk__in=attempts.values("output"))
    # The same text is stored once, and stays while another run still needs it.
    this = OuterRef("pk")
    needed = (
        Exists(ModelCall.objects.filter(Q(prompt=this) | Q(reply=this), run__purged=False))
        | Exists(Attempt.objects.filter(output=this, phase__run__purged=False))
        | Exists(Run.objects.filter(recording=this, purged=False))
    )
    count = Artifact.objects.filter(own | Q(pk=run.recording_id)).exclude(needed).update(compressed=None)
    note(run, "run.purged", actor, artifacts=count)
