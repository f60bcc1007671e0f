from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

_variable_name = RegexValidator(r"\A[A-Z_][A-Z0-9_]*\Z", "Give the name of an environment variable, not the secret.")
_plain_url = RegexValidator(
    r"\Ahttps?://[^\s/@?#]+([/?]\S*)?\Z", "Give an http or https address that holds no user name or password."
)


class Channel(models.Model):
    """Where notifications go. Secrets stay in the environment of the hosts that send them."""

    class Kind(models.TextChoices):
        APPRISE = "apprise"
        WEBHOOK = "webhook"

    name = models.SlugField(unique=True)
    kind = models.CharField(max_length=16, choices=Kind)
    url = models.CharField(max_length=500, blank=True, validators=[_plain_url], help_text="A webhook's address.")
    secret_env = models.CharField(
        "secret's variable",
        max_length=100,
        validators=[_variable_name],
        help_text="The environment variable that holds the Apprise URL, or the webhook's signing secret (whsec_...).",
    )
    project = models.CharField(max_length=200, blank=True, help_text="Leave empty for all projects.")
    topics = models.JSONField(default=list, blank=True, help_text='Such as "approval" or "run.failed"; none for all.')

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if bool(self.url) != (self.kind == self.Kind.WEBHOOK):
            raise ValidationError({"url": "A webhook needs an address; Apprise takes its own from the variable."})

    def wants(self, kind: str) -> bool:
        return not self.topics or any(f"{kind}.".startswith(f"{topic}.") for topic in self.topics)


class Notification(models.Model):
    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="notifications")
    kind = models.CharField(max_length=64)
    project = models.CharField(max_length=200, blank=True)
    run = models.CharField(max_length=64, blank=True)
    title = models.TextField()
    body = models.TextField(blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    tries = models.PositiveSmallIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)
    due_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["state", "due_at"], name="notification_due")]

    def __str__(self) -> str:
        return self.title


class NotificationAttempt(models.Model):
    """One line of the delivery log."""

    notification = models.ForeignKey(Notification, models.CASCADE, related_name="attempts")
    at = models.DateTimeField(auto_now_add=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.error or "Delivered."
