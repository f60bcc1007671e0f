"""Deployment on Fly Machines, in an app that exists."""

import time
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, field_validator

from runs.delivery.deploy.shell import run_command
from runs.delivery.deploy.target import Target, Version
from runs.specs.schema import Line, Variable
from sandbox.fly.client import App, default_regions, guest, web_service

Slug = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=63)]
STOP_SECONDS = 30


class FlyMachines(Target):
    target: Literal["fly"]
    app: Slug = Field(description="A Fly app that exists.")
    image: Line = Field(description="Holds {commit}.")
    build_command: Line = Field(default="", description="Builds and pushes $IMAGE. Empty: something else has.")
    port: int = Field(default=8080, gt=0, lt=65536, description="On which the image serves HTTP.")
    health_path: Annotated[str, StringConstraints(pattern=r"^/\S*$", max_length=1000)] = Field(
        default="/", description="Answers 2xx when healthy."
    )
    machines: int = Field(default=1, ge=1, le=20, description="How many to run.")
    memory_mb: int = Field(default=512, ge=256, le=16384, description="For each machine.")
    regions: list[Slug] = Field(default=[], description="The first with room is taken.")
    env: dict[Variable, Line] = Field(default={}, description="Variables for the machines. No secrets.")

    @field_validator("image")
    @classmethod
    def _names_the_commit(cls, image: str) -> str:
        if "{commit}" not in image:
            raise ValueError("must hold {commit}, so that what runs is what was approved")
        return image

    def start(self, version: Version) -> None:
        app, image = App(self.app), self.image.replace("{commit}", version.commit)
        if self.build_command and not any(app.machines(autoplatform_version=version.name)):
            run_command(self, "build", self.build_command, version, IMAGE=image)
        config = web_service(self.port, self.health_path) | {
            "image": image,
            "guest": guest(self.memory_mb),
            "env": {"PORT": str(self.port), **self.env},
            "metadata": {"autoplatform_project": version.project, "autoplatform_version": version.name},
        }
        for number in range(self.machines):
            regions = self.regions or default_regions()
            app.create_machine(f"{version.name}-{number}", config, regions, skip_service_registration=True)

    def problem(self, version: Version) -> str | None:
        machines = list(App(self.app).machines(autoplatform_version=version.name))
        if len(machines) < self.machines:
            return f"{len(machines)} of its {self.machines} machines exist"
        return next(filter(None, (machine.problem for machine in machines)), None)

    def switch(self, version: Version) -> None:
        app = App(self.app)
        machines = list(app.machines(autoplatform_project=version.project))
        others = [machine for machine in machines if machine.metadata.get("autoplatform_version") != version.name]
        for machine in machines:
            if machine not in others:
                app.route(machine, traffic=True)
        time.sleep(self.drain_seconds if others else 0)  # Fly's proxies learn of the new machines one by one
        for machine in others:
            app.route(machine, traffic=False)

    def stop(self, version: Version) -> None:
        app = App(self.app)
        for machine in list(app.machines(autoplatform_version=version.name)):
            app.destroy_machine(machine, STOP_SECONDS)
