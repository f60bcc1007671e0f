"""Loading, ahead of the first run, what would otherwise slow it."""

from runs.coding.scoring import analysis
from runs.llm import client


def warm() -> None:
    import runs.engine.advance  # noqa: F401

    client.warm()
    analysis.warm()
