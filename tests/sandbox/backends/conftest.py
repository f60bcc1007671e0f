import uuid

import pytest

from sandbox.backends.choose import LOCAL
from tests.support.sandboxes import Box, backend_or_skip, running


@pytest.fixture(params=LOCAL)
def box(request, tmp_path):
    return Box(backend_or_skip(request.param), tmp_path / "workspace", tmp_path.parent / "environments")


@pytest.fixture
def nap():
    """A long sleep that no other process on the host has on its command line."""
    command = f"sleep 100.{uuid.uuid4().int}"
    yield command
    for process in running(command):
        process.kill()
