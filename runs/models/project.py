from __future__ import annotations

from functools import cached_property

from django.db import models

from runs.models.provider import valid_key_variable, valid_name
from runs.specs.policy import Policy, Setup


class Project(models.Model):
    name = models.CharField(max_length=100, unique=True, validators=[valid_name])
    repo = models.CharField("repository", max_length=1000, help_text="A path on this host, or a git URL.")
    token_env = models.CharField(
        "token variable",
        max_length=200,
        blank=True,
        validators=[valid_key_variable],
        help_text="For an HTTPS URL: the name of the workers' environment variable that holds its token.",
    )
    # The host that has the repository, where that is a path.
    host = models.CharField(max_length=255, blank=True, editable=False)
    current = models.ForeignKey("runs.PolicyVersion", models.PROTECT, null=True, editable=False, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def version(self) -> PolicyVersion:
        assert self.current, "a project is made together with its first version"
        return self.current


class PolicyVersion(models.Model):
    """A project's set-up and policy at one time. Never edited: a change is a new version, and each run pins one."""

    class State(models.TextChoices):
        PROPOSED = "proposed"
        ADOPTED = "adopted"
        DECLINED = "declined"

    project = models.ForeignKey(Project, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State, editable=False)
    previous = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    setup_values = models.JSONField()
    policy_values = models.JSONField()
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"{self.project} v{self.number}"

    @cached_property
    def setup(self) -> Setup:
        return Setup.model_validate(self.setup_values)

    @cached_property
    def policy(self) -> Policy:
        return Policy.model_validate(self.policy_values)
