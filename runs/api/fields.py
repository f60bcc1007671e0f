"""Ways of showing a value that several resources share."""

from datetime import UTC, datetime
from typing import Any

from django import forms
from django_filters import DateTimeFilter, NumberFilter
from rest_framework import serializers


class TextOrNull(serializers.CharField):
    """Null in place of an empty text."""

    def __init__(self, **options: Any) -> None:
        super().__init__(read_only=True, allow_null=True, **options)

    def to_representation(self, value: Any) -> Any:
        return value or None


class ArtifactText(TextOrNull):
    """An artifact's text, or null once it has been purged."""

    def to_representation(self, value: Any) -> Any:
        return None if value.purged else value.text


class IdFilter(NumberFilter):  # type: ignore[misc]
    field_class = forms.IntegerField

    def get_max_validator(self) -> None:
        """Django itself finds nothing for an id that is out of range."""


class _MomentField(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        """In UTC, as PostgreSQL takes fewer offsets than ISO 8601 allows."""
        moment = super().to_python(value)
        try:
            return moment and moment.astimezone(UTC)
        except OverflowError:
            raise forms.ValidationError("Give a time between the years 1 and 9999.") from None


class MomentFilter(DateTimeFilter):  # type: ignore[misc]
    field_class = _MomentField
