from argparse import ArgumentParser
from typing import Any

from approvals import commands
from approvals.tokens import terminal_actor
from runs.actions.control import start_everything, stop_everything


class Command(commands.Command):
    help = "Stop all work on every host, until the stop is lifted."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--reason", default="", metavar="TEXT")
        parser.add_argument("--lift", action="store_true", help="let work go on")

    def handle(self, *args: Any, reason: str, lift: bool, **options: Any) -> None:
        if lift:
            start_everything(terminal_actor())
            self.say("Work goes on.")
        else:
            stop_everything(terminal_actor(), reason)
            self.say("All work is stopped. Runs keep their place; `autoplatform stop --lift` lets them go on.")
