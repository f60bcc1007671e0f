"""Deployment by the project's own commands."""

from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from runs.delivery.deploy.shell import run_command
from runs.delivery.deploy.target import DeployError, NotStarted, Target, Version
from runs.specs.schema import Line

Command = Annotated[Line, Field(min_length=1)]
Port = Annotated[int, Field(gt=0, lt=65536)]
HEALTH_SECONDS = 5


class Commands(Target):
    target: Literal["commands"]
    start_command: Command = Field(description="Starts $VERSION on $PORT in the background, and returns.")
    switch_command: Command = Field(description="Sends all traffic to $PORT.")
    stop_command: Command = Field(description="Stops $VERSION, and succeeds if it is not running.")
    health_url: Annotated[str, StringConstraints(pattern=r"^https?://\S+$", max_length=1000)] = Field(
        description="Answers 2xx when healthy. Holds {port} or {version}."
    )
    ports: tuple[Port, Port] = Field(default=(8081, 8082), description="Successive versions take turns on these two.")

    @model_validator(mode="after")
    def _tells_versions_apart(self) -> Self:
        if "{port}" not in self.health_url and "{version}" not in self.health_url:
            raise ValueError("health_url must hold {port} or {version}, or it would ask the old version")
        if self.ports[0] == self.ports[1]:
            raise ValueError("ports must be two different ports")
        return self

    def start(self, version: Version) -> None:
        begun = version.folder.with_suffix(".started")
        if begun.exists():
            with suppress(DeployError):  # the earlier start may have got nowhere
                self.stop(version)
        elif self.problem(version) is None:
            raise NotStarted(f"Something else answers at {self._url(version)} already. Stop it, or change the ports.")
        begun.touch()
        self._run("start", self.start_command, version)

    def problem(self, version: Version) -> str | None:
        import httpx2

        try:
            with httpx2.stream("GET", self._url(version), timeout=HEALTH_SECONDS, trust_env=False) as response:
                return None if response.is_success else f"{self._url(version)} answers {response.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            return f"{self._url(version)} does not answer ({type(error).__name__})"

    def switch(self, version: Version) -> None:
        self._run("switch", self.switch_command, version)

    def stop(self, version: Version) -> None:
        self._run("stop", self.stop_command, version)

    def _url(self, version: Version) -> str:
        return self.health_url.replace("{port}", str(self.ports[version.slot])).replace("{version}", version.name)

    def _run(self, label: str, command: str, version: Version) -> None:
        run_command(self, label, command, version, PORT=str(self.ports[version.slot]))
