"""The django-q task."""

from typing import Any

from runs.engine.advance import advance_and_follow


def advance(kind: str, pk: Any) -> None:
    advance_and_follow(kind, pk)
