import itertools
import json
import shlex
import sys
import tomllib
from argparse import ArgumentParser
from importlib.resources import files
from typing import Any

from django.conf import settings

from approvals.commands import Error
from approvals.errors import Invalid
from approvals.ledger.actors import Actor
from runs.actions.projects import add_project
from runs.actions.submit import submit
from runs.engine.foreground import attendance
from runs.llm.client import ProviderError
from runs.management.following import FollowingCommand
from runs.management.reports import outcome_lines, pending_request, program
from runs.models import Artifact, Project, Provider, Run
from runs.samples.repository import make_repository
from runs.specs.plans import Plan
from runs.specs.policy import Policy, Setup


class Command(FollowingCommand):
    help = "Repair a bundled project, with no key and no network."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--live", action="store_true", help="ask your own model instead of replaying")

    def handle(self, *args: Any, live: bool, **options: Any) -> None:
        script = tomllib.loads(files("runs.samples").joinpath("demo.toml").read_text("utf-8"))
        actor = Actor.os_user()
        self.say(self._introduction(live))
        project = _new_project(actor, script)
        runs = []
        for number, scene in enumerate(script["scenes"], 1):
            self.say(f"\n{number}. {scene['title']}\n" if not live else f"\n{number}.\n")
            self.say(f"Goal: {scene['goal']}")
            replies = {f"main/{attempt}/0/0": {"text": text} for attempt, text in enumerate(scene["replies"], 1)}
            recording = None if live else Artifact.store(json.dumps(replies))
            plan = Plan(goal=scene["goal"], target_tests=scene["targets"])
            run = self.follow(submit(actor, project, plan, recording=recording, attended_until=attendance()).id, actor)
            runs.append(run)
            self.say(f"{next(outcome_lines(run))} {run.detail}")
            if run.state == Run.State.FAILED and not live:
                raise Error("The demo could not finish. `autoplatform doctor` checks this machine.")
        self._what_next(project, runs)

    def _introduction(self, live: bool) -> str:
        if not live:
            return (
                "The model's replies in this demo are recorded, and replayed.\n"
                "All else is real: the sandbox, the tests, the scores, git and the ledger."
            )
        try:
            return f"This demo asks {Provider.named(None).endpoint().model}."
        except ProviderError as error:
            raise Invalid(str(error)) from None

    def _what_next(self, project: Project, runs: list[Run]) -> None:
        call = program()
        self.say("\nBrowse what it did")
        self.say(f"  {call} serve    (prints the address, and a one-time way in)")
        self.say(f"  git -C {shlex.quote(project.repo)} log")
        for request in filter(None, (pending_request(run.id) for run in runs)):
            self.say(f"Read and approve what waits\n  {call} show {request.pk}\n  {call} approve {request.pk}")
        self.say("Try your own repository (the result is left on a new branch)")
        self.say("  export OPENAI_API_KEY=... AUTOPLATFORM_MODEL=...    (and OPENAI_BASE_URL for another server)")
        self.say(f'  {call} run "Make the failing tests pass" --repo PATH')


def _new_project(actor: Actor, script: dict[str, Any]) -> Project:
    """Each demo has a repository and a project of its own."""
    names = (f"demo-{number}" if number > 1 else "demo" for number in itertools.count(1))
    folders = (settings.HOME / "demo" / name for name in names if not Project.objects.filter(name=name).exists())
    folder = next(folder for folder in folders if not folder.exists())
    make_repository(folder, script["files"])
    # Whatever pytest plugins are installed beside the platform have no part in the demo.
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    setup = Setup(test_command="python -m pytest -q", python=sys.executable, test_env=variables)
    return add_project(
        actor, folder.name, str(folder), setup, Policy(merge="auto", protected_paths=script["protected_paths"])
    )
