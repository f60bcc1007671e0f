from contextlib import closing

import pytest

from runs.delivery.repository import Repository
from tests.support.git_server import GitServer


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
