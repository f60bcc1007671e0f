from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import CommandParser

from approvals import commands
from approvals.roles import Role, require, role_of, visible_projects
from approvals.signin import sign_in_path
from approvals.tokens import terminal_actor
from approvals.users import find_user, set_active, set_role


class Command(commands.Command):
    help = "List users, change a role, disable a user, or make a new sign-in link."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="show each user's role and projects")
        role = actions.add_parser("role", help="set a user's role")
        role.add_argument("name")
        role.add_argument("role", choices=Role.values)
        reach = role.add_mutually_exclusive_group()
        reach.add_argument("--project", action="append", help="limit the user to this project; may be repeated")
        reach.add_argument("--all-projects", action="store_true", help="lift the user's limit")
        actions.add_parser("disable", help="stop a user's sessions and tokens").add_argument("name")
        actions.add_parser("enable", help="let a disabled user back in").add_argument("name")
        actions.add_parser("link", help="print a link that sets a new password").add_argument("name")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        actor = terminal_actor()
        require(actor, Role.ADMIN)
        if action == "list":
            self.show(*User.objects.select_related("member").order_by("username"))
            return
        user = find_user(options["name"])
        if action == "link":
            self.say(settings.PUBLIC_URL + sign_in_path(user, actor))
            return
        if action == "role":
            unlimited = options["all_projects"] or options["role"] == Role.ADMIN
            kept = None if unlimited or not hasattr(user, "member") else user.member.projects
            set_role(user, options["role"], actor, options["project"] or kept)
        else:
            set_active(user, action == "enable", actor)
        self.show(user)

    def show(self, *users: User) -> None:
        rows = []
        for user in users:
            projects = visible_projects(user)
            rows.append(
                (user.username, role_of(user) or "disabled", "all" if projects is None else ", ".join(projects))
            )
        self.table(("NAME", "ROLE", "PROJECTS"), rows)
