import pytest

from runs.llm import client
from runs.llm.dialect import dialect_of
from tests.support.model import ScriptedModel


@pytest.fixture
def serve(monkeypatch):
    """Starts scripted models, and shortens the pauses between tries."""
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    dialect_of.cache_clear()
    started = []

    def start(*replies, **options):
        started.append(ScriptedModel(*replies, **options))
        return started[-1]

    yield start
    for model in started:
        model.close()
