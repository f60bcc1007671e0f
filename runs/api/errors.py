"""The one format of errors: {"error": {"code": ..., "message": ...}}."""

import logging
from collections.abc import Iterator
from typing import Any

from django import db
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from pydantic import BaseModel
from rest_framework import exceptions
from rest_framework.response import Response

from approvals.errors import Refusal

log = logging.getLogger(__name__)


class Problem(BaseModel):
    code: str
    message: str


class Error(BaseModel):
    error: Problem


def _body(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def error_response(error: Exception) -> Response:
    if isinstance(error, Refusal):
        return Response(_body(error.code, str(error)), error.status)
    if isinstance(error, exceptions.ValidationError):
        return Response(_body("invalid", " ".join(_sentences(error.detail))), 400)
    if isinstance(error, db.OperationalError | db.InterfaceError):
        log.error("The database cannot be used: %s", str(error).partition("\n")[0])
        message = "The database cannot be used just now. Try again shortly."
        return Response(_body("unavailable", message), 503, headers={"Retry-After": "5"})
    if not isinstance(error, exceptions.APIException):
        log.error("The API failed", exc_info=error)
        return Response(_body("server_error", "The server failed. Its log has the cause."), 500)
    answer = Response(_body(error.default_code, str(error.detail)), error.status_code)
    if isinstance(error, exceptions.NotAuthenticated):
        answer["WWW-Authenticate"] = "Bearer"
    if isinstance(error, exceptions.Throttled):
        answer["Retry-After"] = str(error.wait)  # type: ignore[attr-defined]
    return answer


def _sentences(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _sentences(inner, place if name == "non_field_errors" else f"{place}.{name}".lstrip("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _sentences(inner, place)
    else:
        yield f"{place}: {detail}" if place else str(detail)


@csrf_exempt
def no_such_path(request: HttpRequest) -> JsonResponse:
    message = "The API has no such path. Each ends with a slash, and /api/v1/docs/ lists them."
    return JsonResponse(_body("not_found", message), status=404)
