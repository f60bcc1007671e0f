import pytest

from tests.builder.support import Attempt


@pytest.fixture
def attempt(make_tree):
    """An attempt on these files, all of which the goal names so that the model is shown them."""

    def run(files, *replies, **fields):
        goal = "Fix " + ", ".join(f"`{path}`" for path in files)
        return Attempt(make_tree(files), *replies, **{"goal": goal} | fields)

    return run
