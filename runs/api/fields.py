"""Ways of showing a value that several resources share."""

from typing import Any

from django import forms
from django_filters import NumberFilter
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
