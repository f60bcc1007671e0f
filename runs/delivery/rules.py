"""The policy's sections on delivery."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from runs.delivery.deploy.commands import Commands
from runs.delivery.deploy.fly import FlyMachines
from runs.specs.schema import Line, Schema, Variable

# The deployment targets. A new one is a subclass of Target, and its name here.
Deployment = Annotated[Commands | FlyMachines, Field(discriminator="target")]


class GitHubRules(Schema):
    api_url: Annotated[str, StringConstraints(pattern=r"^https?://[\w.:/\[\]-]+$", max_length=300)] | None = Field(
        default=None, description="Empty: it follows from the repository's address."
    )
    merge_method: Literal["merge", "squash", "rebase"] = Field(default="squash", description="How GitHub merges.")
    required_checks: list[Line] = Field(default=[], description="Checks that must report. All that report must pass.")
    checks_appear_seconds: float = Field(
        default=60, ge=0, le=3600, description="With no required checks, the time that checks get to appear."
    )
    checks_seconds: float = Field(
        default=3600, gt=0, le=24 * 3600, description="After this long without a result, the run waits for a person."
    )
    poll_seconds: float = Field(default=15, gt=0, le=600, description="Between two looks at the checks.")
    draft_on_failure: bool = Field(default=False, description="A failed run opens a draft with its best work.")
    issue_label: Line = Field(default="", description="The label that starts a run. Empty: none does.")
    issue_users: list[Line] = Field(default=[], description="The GitHub logins whose label counts.")
    webhook_secret_env: Variable = Field(
        default="GITHUB_WEBHOOK_SECRET", description="The variable that holds the webhook's secret."
    )

    @model_validator(mode="after")
    def _names_people(self) -> Self:
        if self.issue_label and not self.issue_users:
            raise ValueError("issue_label needs issue_users, the GitHub logins that may start a run")
        return self


class TagRules(Schema):
    prefix: Annotated[str, StringConstraints(pattern=r"^([A-Za-z0-9][\w-]*/?)*$", max_length=50)] = Field(
        default="v", description="What stands before the version number."
    )
    bump: Literal["major", "minor", "patch"] = Field(default="patch", description="The part that goes up.")

    def following(self, tags: Iterable[str]) -> str:
        """The name after the highest of those that are plain version numbers."""
        found = (re.fullmatch(rf"{self.prefix}(\d{{1,18}})\.(\d{{1,18}})\.(\d{{1,18}})", tag) for tag in tags)
        major, minor, patch = max((tuple(map(int, match.groups())) for match in found if match), default=(0, 0, 0))
        bumped = {"major": (major + 1, 0, 0), "minor": (major, minor + 1, 0), "patch": (major, minor, patch + 1)}
        return self.prefix + ".".join(map(str, bumped[self.bump]))
