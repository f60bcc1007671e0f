import pytest

from approvals.ledger.actors import SYSTEM, Actor
from approvals.users import add_user


@pytest.fixture
def person():
    """Adds a user, and gives the actor."""
    return lambda name, role, projects=None: Actor.of(add_user(name, role, SYSTEM, projects))
