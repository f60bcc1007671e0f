import shutil

import pytest

from tests.support.postgres import Postgres, find_programs
from tests.support.server import Home


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("prepared") / "home")
    home.python("pass")
    return home.path


@pytest.fixture
def home(prepared, tmp_path):
    """A home whose database is migrated already, which saves seconds a test."""
    return Home(shutil.copytree(prepared, tmp_path / "home"))


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        pytest.skip("needs PostgreSQL")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def new_database(request):
    """Makes the variables that choose an empty database, of each kind in turn."""
    if request.param == "sqlite":
        return dict
    server = request.getfixturevalue("postgres")
    return lambda: {"DATABASE_URL": server.new_database()}
