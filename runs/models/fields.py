"""Field shapes that several models share."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from django.db import models


def money(**options: Any) -> models.DecimalField[Decimal, Decimal]:
    """US dollars."""
    return models.DecimalField(max_digits=16, decimal_places=8, **({"default": Decimal(0)} | options))


def object_id() -> models.CharField[str, str]:
    """The id of a git commit or tree, or empty."""
    return models.CharField(max_length=40, blank=True)


def storable(text: str) -> str:
    """Text from a model or a test run, less what PostgreSQL cannot hold."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace").decode()
