"""The base of the commands that do one thing to one run."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

from approvals import commands
from approvals.ledger.actors import Actor
from approvals.tokens import terminal_actor
from runs.engine.foreground import attendance
from runs.management.following import FollowingCommand
from runs.management.reports import outcome_lines
from runs.models import Run


class ControllingCommand(commands.Command):
    action: Callable[[Actor, str], Run]

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run")

    def handle(self, *args: Any, run: str, **options: Any) -> None:
        self.say("\n".join(outcome_lines(self.action(terminal_actor(), run))))


class RepeatingCommand(FollowingCommand):
    """Starts a new run from an earlier one, and follows it."""

    action: Callable[..., Run]

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run")
        super().add_arguments(parser)

    def handle(self, *args: Any, run: str, **options: Any) -> None:
        actor = terminal_actor()
        self.follow_and_exit(self.action(actor, run, attended_until=attendance()).id, actor)
