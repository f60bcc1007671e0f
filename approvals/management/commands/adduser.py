from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from approvals import commands
from approvals.ledger.append import writing
from approvals.roles import Role
from approvals.signin import sign_in_path
from approvals.tokens import issue_token, terminal_actor
from approvals.users import add_user


class Command(commands.Command):
    help = "Add a user. Prints a sign-in link and, on the last line, an API token."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument("--project", action="append", help="limit the user to this project; may be repeated")

    def handle(self, *args: Any, name: str, role: str, project: list[str] | None, **options: Any) -> None:
        actor = terminal_actor()
        with writing():
            user = add_user(name, role, actor, project)
            path = sign_in_path(user, actor)
            token, secret = issue_token(user, actor)
        self.say(f"Added {user.username} as {role}. This link works once, within three days, to choose a password:")
        self.say(settings.PUBLIC_URL + path)
        self.say(f"The API token, shown only now and good until {token.expires_at:%Y-%m-%d}:")
        self.say(secret)
