from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from approvals import commands
from approvals.errors import Invalid
from approvals.roles import Role, require
from approvals.tokens import terminal_actor
from runs.actions.purge import purge_expired
from runs.text import count


class Command(commands.Command):
    help = "Purge the prompts, replies and logs of runs that ended long ago."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--days", type=int, metavar="N", help="how long ago (each project's retention_days)")

    def handle(self, *args: Any, days: int | None, **options: Any) -> None:
        actor = terminal_actor()
        require(actor, Role.ADMIN)
        if days is not None and not 0 <= days <= 36500:
            raise Invalid("Give --days a number from 0 to 36500.")
        self.say(f"Purged {count(purge_expired(actor, None if days is None else timedelta(days=days)), 'run')}.")
