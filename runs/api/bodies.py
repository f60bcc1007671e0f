"""Reading a request's body, which is JSON or nothing."""

import json
from typing import Any, TypeVar

from django.db.models import Model
from django.http import HttpRequest
from rest_framework import serializers
from rest_framework.exceptions import UnsupportedMediaType

from approvals.errors import Invalid, Refusal
from runs.specs.strict_yaml import unique_keys

Row = TypeVar("Row", bound=Model)


class LengthRequired(Refusal):
    code = "length_required"
    status = 411


def read_body(request: HttpRequest) -> dict[str, Any]:
    if "Transfer-Encoding" in request.headers:  # Django would read such a body as empty
        raise LengthRequired("Send the body with a Content-Length, not in chunks.")
    if not request.body:
        return {}
    if request.content_type != "application/json":
        raise UnsupportedMediaType("", "Send JSON, with the header Content-Type: application/json.")
    try:
        data = json.loads(request.body, object_pairs_hook=unique_keys)
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}.") from None
    except RecursionError:
        raise Invalid("The body is nested too deeply.") from None
    if not isinstance(data, dict):
        raise Invalid("The body must be a JSON object.")
    return data


def filled(row: Row, serializer_class: type[serializers.ModelSerializer[Row]], data: dict[str, Any]) -> Row:
    """The row with a body's values, for an action to store. A misspelt key is an error."""
    serializer = serializer_class(row, data=data, partial=row.pk is not None)
    if unknown := data.keys() - serializer.fields.keys():
        raise Invalid(f"{min(unknown)}: unknown key.")
    serializer.is_valid(raise_exception=True)
    for name, value in serializer.validated_data.items():
        setattr(row, name, value)
    return row
