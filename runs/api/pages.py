"""Cursor pages. The cursor is the last id seen, so a page costs the same at any depth and no row is seen twice."""

from typing import Any, Literal

from django.core.exceptions import ValidationError
from drf_spectacular.utils import OpenApiParameter
from pydantic import ConfigDict, Field
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from approvals.errors import Invalid
from runs.specs.schema import Line, Schema

NEAREST_PAGES = 20


class Query(Schema):
    """Some of the parameters in a URL; filters take the others."""

    model_config = ConfigDict(extra="ignore")

    @classmethod
    def parameters(cls) -> list[OpenApiParameter]:
        properties = cls.model_json_schema()["properties"].items()
        return [OpenApiParameter(name, schema, description=schema["description"]) for name, schema in properties]


class PageQuery(Query):
    cursor: Line = Field(default="", description="Where to go on from. Follow `next` rather than set it.")
    limit: int = Field(default=100, ge=1, le=1000, description="The most results on a page.")
    order: Literal["oldest", "newest", ""] = Field(default="", description="Which come first.")


def rows_after(queryset: Any, cursor: object, size: int, newest_first: bool, *, joined: bool) -> list[Any]:
    """`joined` says that the rows are chosen by a project whose name is in another table."""

    def ahead(rows: Any) -> Any:
        rows = rows.filter(**{"pk__lt" if newest_first else "pk__gt": cursor}) if cursor else rows
        return rows.order_by("-pk" if newest_first else "pk")

    if joined:
        # The database would sort all of a project's rows. A busy project fills its page from the nearest ones.
        nearest = ahead(queryset.model._default_manager.values("pk"))[: size * NEAREST_PAGES]
        if len(rows := list(ahead(queryset).filter(pk__in=nearest)[:size])) == size:
            return rows
    return list(ahead(queryset)[:size])


class CursorPages(BasePagination):
    next_url: str | None = None

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        query = PageQuery.parse(request.query_params.dict())
        newest_first = (query.order or view.order) == "newest"
        try:
            rows = rows_after(queryset, query.cursor, query.limit + 1, newest_first, joined=view.joins_to_filter())
        except (ValueError, ValidationError):
            raise Invalid("cursor: take it from `next` of the page before.") from None
        if len(rows) > query.limit:
            self.next_url = replace_query_param(request.build_absolute_uri(), "cursor", rows[-2].pk)
        return rows[: query.limit]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next_url})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": ["string", "null"]}}
        return {"type": "object", "required": list(properties), "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return [{"name": each.name, "in": "query", "schema": each.type} for each in PageQuery.parameters()]
