from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from approvals import commands
from approvals.errors import Invalid, NotFound
from approvals.roles import Role, require
from approvals.tokens import terminal_actor
from runs.delivery.repository import RepositoryError
from runs.learning import surveys
from runs.models import Capability, Project
from runs.work import mirrors


class Command(commands.Command):
    help = "Bring a project's capabilities up to its branch now, instead of bit by bit beside its runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", help="its name")

    def handle(self, *args: Any, **options: Any) -> None:
        require(terminal_actor(), Role.ADMIN, project=options["project"])
        if not (project := Project.objects.filter(name=options["project"]).first()):
            raise NotFound(f"There is no project called {options['project']}.")
        try:
            tip = mirrors.repository_of(project).fetch(project.version.setup.branch)
        except RepositoryError as error:
            raise Invalid(str(error)) from None
        surveys.want(project, tip, timezone.now())
        surveys.finish(project)
        count = project.capabilities.filter(state=Capability.State.ACTIVE).count()
        self.say(f"Capabilities of {project} at {tip[:10]}: {count:,}.")
