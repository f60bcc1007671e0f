from typing import Any

from django.core.management.base import CommandParser

from approvals import commands
from approvals.tokens import DEFAULT_DAYS, issue_token, revoke_token, terminal_actor, visible_tokens
from approvals.users import find_user


class Command(commands.Command):
    help = "List, issue or revoke API tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="show tokens, without their secrets")
        issue = actions.add_parser("issue", help="print a new token, on the last line")
        issue.add_argument("user")
        issue.add_argument("--name", default="", help="what it is for")
        issue.add_argument("--days", type=int, default=DEFAULT_DAYS, help="how long it lasts (default: %(default)s)")
        actions.add_parser("revoke", help="stop a token at once").add_argument("id", type=int)

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        actor = terminal_actor()
        if action == "issue":
            token, secret = issue_token(find_user(options["user"]), actor, options["name"], options["days"])
            self.say(f"Token {token.pk}, shown only now and good until {token.expires_at:%Y-%m-%d}:")
            self.say(secret)
            return
        tokens = [revoke_token(options["id"], actor)] if action == "revoke" else visible_tokens(actor)
        rows = [(t.pk, t.user.username, t.name, t, t.state, f"{t.expires_at:%Y-%m-%d}") for t in tokens]
        self.table(("ID", "USER", "NAME", "BEGINS", "STATE", "EXPIRES"), rows)
