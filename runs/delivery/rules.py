"""The policy's sections on delivery."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from runs.delivery.deploy.commands import Commands
from runs.delivery.deploy.fly import FlyMachines
from runs.schema import Line, Schema, Variable

# The deployment targets. A new one is a subclass of Target, and its name here.
Deployment = Annotated[Commands | FlyMachines, Field(discriminator="target")]


class GitHubRules(Schema):
    api_url: Annotated[str, StringConstraints(pattern=r"^https?://[\w.:/\[\]-]+$", max_length=300)] | None = None
    merge_method: Literal["merge", "squash", "rebase"] = "squash"
    required_checks: list[Line] = []
    # Checks take a moment to appear. Unless the required ones are named, nothing is concluded before this.
    checks_appear_seconds: float = Field(default=60, ge=0, le=3600)
    checks_seconds: float = Field(default=3600, gt=0, le=24 * 3600)
    poll_seconds: float = Field(default=15, gt=0, le=600)
    draft_on_failure: bool = False
    issue_label: Line = ""
    issue_users: list[Line] = []
    webhook_secret_env: Variable = "GITHUB_WEBHOOK_SECRET"

    @model_validator(mode="after")
    def _names_people(self) -> Self:
        if self.issue_label and not self.issue_users:
            raise ValueError("issue_label needs issue_users, the GitHub logins that may start a run")
        return self


class TagRules(Schema):
    prefix: Annotated[str, StringConstraints(pattern=r"^([A-Za-z0-9][\w-]*/?)*$", max_length=50)] = "v"
    bump: Literal["major", "minor", "patch"] = "patch"

    def following(self, tags: Iterable[str]) -> str:
        """The name after the highest of those that are plain version numbers."""
        found = (re.fullmatch(rf"{self.prefix}(\d{{1,18}})\.(\d{{1,18}})\.(\d{{1,18}})", tag) for tag in tags)
        major, minor, patch = max((tuple(map(int, match.groups())) for match in found if match), default=(0, 0, 0))
        bumped = {"major": (major + 1, 0, 0), "minor": (major, minor + 1, 0), "patch": (major, minor, patch + 1)}
        return self.prefix + ".".join(map(str, bumped[self.bump]))
