import pytest

from runs.models import Run
from tests.support.repos import FIX


@pytest.fixture
def idle(platform, repo):
    """A stored run that no worker touches."""
    return platform.submit(platform.project(repo, platform.model(FIX)))


@pytest.fixture
def again(platform):
    """Runs a goal in the project of an earlier run."""

    def run_again(run, *goal, **plan) -> Run:
        return platform.settle(platform.submit(run.project, *goal, force=True, **plan))

    return run_again
