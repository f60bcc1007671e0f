"""What every operation has in common, for the OpenAPI schema."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter
from rest_framework.permissions import SAFE_METHODS

from runs.api import idempotency
from runs.api.access import BearerToken
from runs.api.errors import Error

ERRORS = {
    "400": "The input is wrong; the message names the place.",
    "401": "The token is missing, unknown, expired or revoked.",
    "403": "The user may not do this.",
    "404": "It does not exist, or is in a project that the user cannot see.",
    "409": "It cannot be done as things stand.",
    "429": "Too many requests; see Retry-After.",
    "503": "The database cannot be used just now.",
}
BODY_ERRORS = {
    "411": "The body came in chunks.",
    "413": "The body is too large.",
    "415": "The body is not JSON.",
}


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class Operation(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        about = "Makes it safe to send this request again within 24 hours."
        key = OpenApiParameter(idempotency.HEADER, str, OpenApiParameter.HEADER, description=about)
        return [] if self.method in SAFE_METHODS else [key]

    def get_operation(self, *arguments: Any, **options: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*arguments, **options)
        if operation:
            content = {"application/json": {"schema": self.resolve_serializer(Error, "response").ref}}  # type: ignore[arg-type]
            errors = ERRORS if self.method in SAFE_METHODS else ERRORS | BODY_ERRORS
            operation["responses"] |= {code: {"description": text, "content": content} for code, text in errors.items()}
        return operation


def let_any_json_be_null(result: dict[str, Any], **hook: Any) -> dict[str, Any]:
    """drf-spectacular writes a nullable JSONField as `oneOf` anything and null, which null fails by matching both."""
    for schema in result["components"]["schemas"].values():
        for field in schema.get("properties", {}).values():
            if {} in field.get("oneOf", ()):
                del field["oneOf"]
    return result
