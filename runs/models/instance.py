from django.db import models
from django.utils import timezone

from runs.delivery.launcher import url_of
from runs.models.leased import Leased


class Instance(Leased):
    """A separate installation of this platform, launched on Fly for one user."""

    class State(models.TextChoices):
        LAUNCHING = "launching"
        RUNNING = "running"
        DESTROYING = "destroying"
        DESTROYED = "destroyed"
        FAILED = "failed"

    # In these it may cost money, so it counts towards the cap.
    LIVE = (State.LAUNCHING, State.RUNNING, State.DESTROYING)

    # The name of its admin, who need not be a user here.
    user = models.CharField(max_length=150)
    app = models.CharField("Fly app", max_length=63, unique=True)
    regions = models.JSONField()
    # Of its API key and password, which are never stored. Emptied once the machine has them.
    hashes = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=State, default=State.LAUNCHING, editable=False)
    # Why the launch was given up; and what holds up the step under way.
    failure = models.TextField(blank=True)
    detail = models.TextField(blank=True)
    launched_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.app

    @property
    def url(self) -> str:
        return url_of(self.app)

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/v1/"

    @property
    def phone_url(self) -> str:
        return f"{self.url}/phone/"
