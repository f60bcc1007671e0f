import json
import sys
from argparse import ArgumentParser
from typing import Any

from approvals import commands
from approvals.models import ApprovalRequest
from approvals.roles import visible_projects
from approvals.tokens import terminal_actor
from runs.models import Run


class Command(commands.Command):
    help = "List the requests that wait for a decision, and the latest runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", metavar="NAME")
        parser.add_argument("--state", choices=Run.State.values)
        parser.add_argument("--limit", type=int, default=20, metavar="N", help="rows of each kind (%(default)s)")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, project: str | None, state: str | None, limit: int, **options: Any) -> None:
        user = terminal_actor().user
        runs = Run.objects.select_related("project").defer("assessment", "targets").order_by("-id")
        requests = ApprovalRequest.objects.filter(state="pending").order_by("id")
        for names in (visible_projects(user) if user else None, [project] if project else None):
            if names is not None:
                runs, requests = runs.filter(project__name__in=names), requests.filter(project__in=names)
        shown = slice(min(max(limit, 0), sys.maxsize))
        tables = {
            "requests": list(requests.values("id", "kind", "run", "project", "title")[shown]),
            "runs": [
                {
                    "id": run.id,
                    "project": run.project.name,
                    "state": run.state,
                    "reason": run.reason,
                    "tokens": run.tokens,
                    "goal": run.title,
                }
                for run in (runs.filter(state=state) if state else runs)[shown]
            ],
        }
        if options["json"]:
            self.stdout.write(json.dumps(tables, indent=2))
        elif not any(tables.values()):
            self.say("No runs. Start one with `autoplatform run GOAL`.")
        else:
            for heading, rows in zip(("Waiting for a decision:", "Runs:"), tables.values(), strict=True):
                if rows:
                    self.say(heading)
                    self.table([name.upper() for name in rows[0]], [list(row.values()) for row in rows])
                    self.say()
