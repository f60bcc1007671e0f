import pytest

from sandbox.workspace import add_links, checkout
from tests.support.sandboxes import Box, backend_or_skip


@pytest.fixture
def backend():
    return backend_or_skip()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def run_in(backend, tmp_path_factory):
    """Runs a command on a tree as the test runner would, and gives its output."""

    def run(environment, tree, command):
        box = Box(backend, tmp_path_factory.mktemp("workspace"), None, environment)
        checkout(tree, box.workspace)
        add_links(box.workspace, environment.links)
        roots = ":".join(str(box.workspace / root) for root in environment.import_roots)
        return box.shell(command, env={"PYTHONPATH": roots}).output.strip()

    return run
