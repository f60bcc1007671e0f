"""What all resources share. A new one is a subclass in a file of its own, and one line in urls.py."""

from collections.abc import Iterable
from typing import Any, Literal, TypeVar, cast

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.http import Http404, HttpResponseBase, StreamingHttpResponse
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.exceptions import NotAuthenticated
from rest_framework.parsers import JSONParser
from rest_framework.permissions import SAFE_METHODS
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer
from rest_framework.viewsets import GenericViewSet

from approvals.errors import Invalid, NotFound
from approvals.ledger.actors import Actor
from approvals.ledger.append import record
from approvals.roles import Role, require, visible_projects
from approvals.spreadsheet import csv_lines
from runs.api import idempotency
from runs.api.access import BearerToken, throttle
from runs.api.bodies import read_body
from runs.api.errors import error_response
from runs.api.pages import CursorPages, PageQuery
from runs.models import IdempotencyKey
from runs.specs.schema import Schema

Row = TypeVar("Row", bound=Model)
Body = TypeVar("Body", bound=Schema)
ANY_ROLE: tuple[str, ...] = ()


class Endpoint(GenericViewSet[Row]):
    """Tokens, roles, project limits, throttles, idempotency keys and the error format. Views only call actions."""

    # An admin passes both. An @action may set its own.
    read_roles: tuple[str, ...] = ANY_ROLE
    write_roles: tuple[str, ...] = (Role.ADMIN,)
    # The way from a row to its project's name, or None for rows of no project. It has no default, so none is forgotten.
    project_lookup: str | None
    # For one row, where that shows more than `serializer_class` does in a list.
    detail_serializer_class: type[BaseSerializer[Any]] | None = None
    order: Literal["newest", "oldest"] = "newest"
    # Keys of an answer that are secret, and so are not stored for an Idempotency-Key.
    shown_once: tuple[str, ...] = ()

    authentication_classes = [BearerToken]
    permission_classes = []
    parser_classes = [JSONParser]
    renderer_classes = [JSONRenderer]
    filter_backends = [DjangoFilterBackend]
    pagination_class: type[CursorPages] | None = CursorPages
    http_method_names = ["get", "head", "post", "patch", "delete"]
    lookup_value_regex = "[^/]+"
    _claim: IdempotencyKey | None = None

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    @property
    def actor(self) -> Actor:
        return Actor.of(self.user)

    def body(self, schema: type[Body]) -> Body:
        return schema.parse(self.raw_body())

    def raw_body(self) -> dict[str, Any]:
        return read_body(self.request._request)

    def show(self, row: Row, status: int = 200, **more: Any) -> Response:
        return Response({**self.get_serializer(row).data, **more}, status)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        throttle(request)
        if not request.auth:
            raise NotAuthenticated("Send a valid token as `Authorization: Bearer TOKEN`. Tokens expire.")
        reading = request.method in SAFE_METHODS
        require(self.actor, *(self.read_roles if reading else self.write_roles))
        if "\0" in request.path:
            raise Http404
        if not reading:
            self._claim = idempotency.claim(request._request, self.user)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[BaseRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type  # each path has one format, whatever Accept says

    def get_queryset(self) -> QuerySet[Row]:
        rows, projects = super().get_queryset(), visible_projects(self.user)
        if self.project_lookup is None or projects is None:
            return rows
        return rows.filter(**{f"{self.project_lookup}__in": projects})

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        """A misspelt filter is refused: ignored, it would give every row to a caller who expects a few."""
        if self.action in ("list", "csv"):
            filters = DjangoFilterBackend().get_filterset_class(self, queryset)
            known = {"project", *PageQuery.model_fields, *(filters.base_filters if filters else ())}
            if unknown := self.request.query_params.keys() - known:
                raise Invalid(f"{min(unknown)}: unknown parameter. This list takes {', '.join(sorted(known))}.")
        return super().filter_queryset(queryset)

    def joins_to_filter(self) -> bool:
        """Whether this request chooses rows by a project whose name is in another table."""
        by_project = "project" in self.request.query_params or visible_projects(self.user) is not None
        return by_project and "__" in (self.project_lookup or "")

    def get_serializer_class(self) -> type[BaseSerializer[Row]]:
        in_list = self.action in ("list", "csv")
        return (None if in_list else self.detail_serializer_class) or super().get_serializer_class()

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, idempotency.Answered):
            return exc.response
        if isinstance(exc, Http404):
            exc = NotFound(f"There is nothing at {self.request.path} that you can see.")
        return error_response(exc)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Response:
        if self._claim:
            idempotency.settle(self._claim, response, self.shown_once)
        response["Cache-Control"] = "no-store"
        return super().finalize_response(request, response, *args, **kwargs)


class Resource(mixins.ListModelMixin, mixins.RetrieveModelMixin, Endpoint[Row]):
    """A list and its rows. Set queryset, serializer_class, filterset_class and project_lookup."""


class ExportableResource(Resource[Row]):
    @extend_schema(responses={(200, "text/csv"): str}, filters=True)
    @action(detail=False)
    def csv(self, request: Request) -> HttpResponseBase:
        """Every row that the filters match, as CSV that is safe in a spreadsheet."""
        rows = self.filter_queryset(self.get_queryset()).order_by("pk")
        serializer, name = self.get_serializer(), str(self.basename)
        record("list.exported", self.actor, list=name)
        cells = (serializer.to_representation(row).values() for row in rows.iterator(1000))
        return download(f"{name}.csv", "text/csv; charset=utf-8", csv_lines(list(serializer.fields), cells))  # type: ignore[attr-defined]


def download(name: str, content_type: str, chunks: Iterable[bytes]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        chunks, content_type, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
