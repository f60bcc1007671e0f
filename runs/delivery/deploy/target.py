"""What every deployment target offers. A target is also its own section of the policy."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from runs.schema import Schema, Variable


class DeployError(Exception):
    """A step of a deployment failed. The message is fit to show."""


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
    # How long a new version may take to become healthy, and how long it is watched before the old one goes.
    start_seconds: float = Field(default=120, gt=0, le=3600)
    grace_seconds: float = Field(default=60, ge=0, le=3600)
    # For requests under way to end, and for a change of routing to spread.
    drain_seconds: float = Field(default=10, ge=0, le=600)
    check_seconds: float = Field(default=1, gt=0, le=60)
    command_seconds: float = Field(default=900, gt=0, le=6 * 3600)
    # Commands get none of the platform's variables but these.
    pass_env: list[Variable] = []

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
