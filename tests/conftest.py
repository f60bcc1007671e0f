import os

import pytest
from hypothesis import settings

from sandbox.git.mirror import Mirror
from tests.support.repos import CALC, Repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs every tool, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`-m database` selects the tests that CI repeats on PostgreSQL."""
    for item in items:
        if item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames):
            item.add_marker("database")


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "calc", CALC)


@pytest.fixture
def mirror(tmp_path):
    opened = Mirror(tmp_path / "mirror.git")
    yield opened
    opened.close()


@pytest.fixture
def make_tree(mirror):
    """Makes a real git tree from a mapping of paths to text or bytes."""

    def make(files):
        return mirror.empty_tree().with_files(
            {path: content.encode() if isinstance(content, str) else content for path, content in files.items()}
        )

    return make


@pytest.fixture
def platform(transactional_db):
    from tests.support.platform import Platform

    running = Platform()
    yield running
    running.close()
