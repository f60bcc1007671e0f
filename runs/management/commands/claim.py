from typing import Any

from django.contrib.auth.models import User

from approvals import commands
from approvals.ledger.actors import Actor
from approvals.ledger.append import writing
from approvals.roles import Role
from approvals.tokens import PREFIX, issue_token
from approvals.users import add_user
from runs.delivery.launcher import owner_from_environment


class Command(commands.Command):
    help = "Give a launched instance its first admin. The launcher runs this."

    def handle(self, *args: Any, **options: Any) -> None:
        name, key_digest, password_hash = owner = owner_from_environment()
        if not all(owner):
            raise commands.Error("This is for instances that the launcher starts. Use `adduser` here.")
        with writing():
            if User.objects.exists():  # a restart must not bring back a key that has been revoked
                return
            user = add_user(name, Role.ADMIN, Actor.os_user())
            user.password = password_hash
            user.save()
            token, _ = issue_token(user, Actor.os_user(), "launch")
            user.tokens.filter(pk=token.pk).update(digest=key_digest, prefix=PREFIX)
