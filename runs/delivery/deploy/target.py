"""What every deployment target offers. A target is also its own section of the policy."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from runs.specs.schema import Schema, Variable


class DeployError(Exception):
    """A step of a deployment failed. The message is fit to show."""


class NotStarted(DeployError):
    """It was not even tried, so nothing is stopped: what runs in its place is someone else's."""


@dataclass(frozen=True)
class Version:
    # Unique, and fit for a process, a container or a machine.
    name: str
    project: str
    commit: str
    # 0 or 1, and never that of the version which it replaces.
    slot: int
    # Holds the commit's files.
    folder: Path


class Target(Schema):
    """A worker may die during any method, which is then called again. Each raises DeployError or ServiceError."""

    target: str
    start_seconds: float = Field(default=120, gt=0, le=3600, description="For a new version to become healthy.")
    grace_seconds: float = Field(
        default=60, ge=0, le=3600, description="It is watched this long before the old one goes."
    )
    drain_seconds: float = Field(default=10, ge=0, le=600, description="For requests to end and routing to change.")
    check_seconds: float = Field(default=1, gt=0, le=60, description="Between two health checks.")
    command_seconds: float = Field(default=900, gt=0, le=6 * 3600, description="For one command.")
    pass_env: list[Variable] = Field(default=[], description="Variables of the workers that the commands get.")

    @abstractmethod
    def start(self, version: Version) -> None:
        """Start it beside the others, with no traffic. Afterwards exactly one copy runs."""

    @abstractmethod
    def problem(self, version: Version) -> str | None:
        """Why it is not healthy at this moment, or None."""

    @abstractmethod
    def switch(self, version: Version) -> None:
        """Give it all the traffic."""

    @abstractmethod
    def stop(self, version: Version) -> None:
        """Remove it, if it is there."""
