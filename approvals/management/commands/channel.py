from typing import Any

from django.core.management.base import CommandParser

from approvals import commands
from approvals.errors import NotFound
from approvals.models import Channel, NotificationAttempt
from approvals.notifications.channels import remove_channel, save_channel
from approvals.roles import Role, require
from approvals.tokens import terminal_actor


class Command(commands.Command):
    help = "Choose where notifications go, and read their delivery log."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="add an Apprise channel or, with --webhook, a signed webhook")
        add.add_argument("name")
        add.add_argument("--secret-env", required=True, help="the variable that holds the Apprise URL or whsec_ secret")
        add.add_argument("--webhook", default="", metavar="URL")
        add.add_argument("--project", default="", help="only this project")
        add.add_argument("--topic", action="append", default=[], help="such as approval or run.failed; may be repeated")
        actions.add_parser("remove", help="remove a channel and its log").add_argument("name")
        actions.add_parser("list", help="show the channels")
        actions.add_parser("log", help="show the last 50 tries")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        actor = terminal_actor()
        require(actor, Role.ADMIN)
        if action == "log":
            tries = NotificationAttempt.objects.select_related("notification__channel").order_by("-id")[:50]
            log = [(f"{t.at:%F %T}", t.notification.channel, t.notification.kind, t) for t in tries]
            self.table(("AT (UTC)", "CHANNEL", "TOPIC", "RESULT"), log)
            return
        if action == "add":
            channel = Channel(
                name=options["name"],
                kind=Channel.Kind.WEBHOOK if options["webhook"] else Channel.Kind.APPRISE,
                url=options["webhook"],
                secret_env=options["secret_env"],
                project=options["project"],
                topics=options["topic"],
            )
            save_channel(channel, actor)
        elif action == "remove":
            if not (found := Channel.objects.filter(name=options["name"]).first()):
                raise NotFound(f"There is no channel {options['name']}. `autoplatform channel list` shows them.")
            remove_channel(found, actor)
        rows = [
            (c, c.kind, c.secret_env, c.project or "all", " ".join(c.topics) or "all") for c in Channel.objects.all()
        ]
        self.table(("NAME", "KIND", "VARIABLE", "PROJECT", "TOPICS"), rows)
