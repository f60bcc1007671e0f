import os
from contextlib import closing

import pytest

from runs.delivery.repository import Repository
from sandbox import services
from tests.support.fly import Fly
from tests.support.git_server import GitServer
from tests.support.github import GitHub
from tests.support.sandboxes import backend_or_skip


@pytest.fixture
def propose(mirror):
    """Opens a repository and commits files on its branch's tip, in the mirror alone."""

    def make(location, files, branch="main", token_env=""):
        repository = Repository(str(location), mirror, token_env)
        base = repository.fetch(branch)
        contents = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        return repository, mirror.commit(mirror.tree(base).with_files(contents), base, "A model's change"), base

    return make


@pytest.fixture
def git_server(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_TOKEN", GitServer.token)
    with closing(GitServer(tmp_path / "served")) as server:
        yield server


@pytest.fixture(autouse=True)
def no_real_services(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("FLY_", "GITHUB_", "AUTOPLATFORM_FLY_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(services, "PAUSES", (0.01, 0.01, 0.01, 1))


@pytest.fixture
def github(tmp_path, monkeypatch, repo):
    monkeypatch.setenv("GIT_TOKEN", GitHub.token)
    with closing(GitHub(tmp_path / "github")) as server:
        server.address = server.host(repo)
        yield server


@pytest.fixture
def fly(tmp_path, monkeypatch):
    backend_or_skip("bubblewrap")
    with closing(Fly(tmp_path / "fly")) as server:
        for name, value in server.variables().items():
            monkeypatch.setenv(name, value)
        yield server
