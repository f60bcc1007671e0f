import io

import pytest
from django.core.management import CommandError, call_command

from approvals.ledger.actors import SYSTEM, Actor
from approvals.users import add_user


@pytest.fixture
def person():
    """Adds a user, and gives the actor."""
    return lambda name, role, projects=None: Actor.of(add_user(name, role, SYSTEM, projects))


@pytest.fixture
def command():
    """The exit status of a command, and all that it said."""

    def run(*arguments):
        out = io.StringIO()
        try:
            call_command(*map(str, arguments), stdout=out, stderr=io.StringIO())
        except CommandError as error:
            return error.returncode, str(error)
        return 0, out.getvalue().strip()

    return run
