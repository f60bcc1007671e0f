from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


class Role(models.TextChoices):
    ADMIN = "admin"
    APPROVER = "approver"
    SUBMITTER = "submitter"
    AUDITOR = "auditor"


class Member(models.Model):
    """What a user may do, and where."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="member")
    role = models.CharField(max_length=16, choices=Role)
    projects = models.JSONField(null=True, blank=True)  # names; null for all
    # The first admin is whoever started the platform: one person, in the browser and at the terminal.
    os_name = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.user.username} ({self.role})"


class Token(models.Model):
    """An API token. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    prefix = models.CharField(max_length=16)  # enough to recognise it by
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.prefix}..."

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "active" if timezone.now() < self.expires_at else "expired"
