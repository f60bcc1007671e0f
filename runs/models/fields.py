"""Field shapes that several models share."""

from __future__ import annotations

from decimal import Decimal

from django.db import models


def money() -> models.DecimalField[Decimal, Decimal]:
    """US dollars."""
    return models.DecimalField(max_digits=16, decimal_places=8, default=Decimal(0))


def object_id() -> models.CharField[str, str]:
    """The id of a git commit or tree, or empty."""
    return models.CharField(max_length=40, blank=True)
