from django.db import models


class StopSwitch(models.Model):
    """While this row exists, no work is done anywhere."""

    actor_name = models.CharField(max_length=200)
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Stopped by {self.actor_name}"
