from argparse import ArgumentParser
from typing import Any

from approvals.errors import Conflict
from approvals.roles import require
from approvals.tokens import terminal_actor
from runs.actions.control import Resumption, find_run, resume
from runs.engine.foreground import let_go, reclaim
from runs.management.following import FollowingCommand, last_event
from runs.models import Run


class Command(FollowingCommand):
    help = "Carry on a run that failed, was paused, or lost its terminal."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run")
        parser.add_argument("--guidance", metavar="TEXT", help="advice for the builder")
        parser.add_argument("--token-cap", metavar="N", help="ask for a larger budget in tokens")
        parser.add_argument("--cost-cap", metavar="USD", help="ask for a larger budget in money")
        parser.add_argument("--time-cap", metavar="SECONDS", help="ask for more time")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor, run, before = terminal_actor(), find_run(options["run"]), last_event()
        require(actor, project=run.project.name)
        resumption = Resumption.parse({name: options[name] or None for name in Resumption.model_fields})
        if run.state in Run.ACTIVE and resumption != Resumption():
            raise Conflict(f"{run} is under way. Pause it first, to add guidance or budget.")
        reclaim(run.id)
        try:
            if run.state not in Run.ACTIVE:
                resume(actor, run.id, resumption)
            self.follow_and_exit(run.id, actor, before)
        finally:
            let_go(run.id)
