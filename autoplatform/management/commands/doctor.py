from typing import Any

from approvals import commands
from autoplatform.doctor import examine


class Command(commands.Command):
    help = "Check git, sandbox, database, workers and providers."

    def handle(self, *args: Any, **options: Any) -> None:
        failed = False
        for finding in examine():
            self.say(f"{finding.status:<7}{finding.subject}: {finding.text}")
            failed |= finding.failed
        if failed:
            raise SystemExit(1)
