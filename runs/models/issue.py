from django.db import models

from runs.models.leased import Leased


class Issue(Leased):
    """A labelling of the GitHub issue that started a run. It falls due for a comment when the run ends."""

    run = models.ForeignKey("runs.Run", models.PROTECT, related_name="issues")
    number = models.PositiveIntegerField()
    # SHA-256 of the webhook's body. GitHub signs nothing else, so a replay is known by this alone.
    digest = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"#{self.number}"
