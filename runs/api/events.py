from datetime import datetime
from typing import Any

import django_filters as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.ledger.checkpoints import checkpoint
from approvals.ledger.models import Event, EventQuerySet
from approvals.roles import Role
from runs.api.base import ExportableResource
from runs.api.fields import MomentFilter
from runs.evidence.bundle import ProvenEvent
from runs.evidence.gathering import proven


class EventSerializer(serializers.ModelSerializer[Event]):
    files = serializers.ListField(child=serializers.CharField())
    hash = serializers.CharField()

    class Meta:
        model = Event
        fields = ("id", "at", "kind", "actor_kind", "actor", "run", "project", "files", "data", "hash")

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"data": serializers.DictField()}  # as an attribute it would hide Serializer.data


class Inclusion(ProvenEvent):
    checkpoint: str


class EventFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter()
    run = filters.CharFilter()
    actor = filters.CharFilter()
    kind = filters.CharFilter()
    file = filters.CharFilter(method="by_file", help_text="A path in the repository.")
    since = MomentFilter(method="by_date")
    before = MomentFilter(method="by_date")

    def by_file(self, events: EventQuerySet, name: str, path: str) -> EventQuerySet:
        return events.touching(path)

    def by_date(self, events: EventQuerySet, name: str, moment: datetime) -> EventQuerySet:
        return events.since(moment) if name == "since" else events.before(moment)


class Events(ExportableResource[Event]):
    """The ledger."""

    queryset = Event.objects.all()
    serializer_class = EventSerializer
    filterset_class = EventFilter
    project_lookup = "project"
    read_roles = (Role.AUDITOR,)
    order = "oldest"

    @extend_schema(responses=Inclusion)
    @action(detail=True)
    def proof(self, request: Request, pk: str) -> Response:
        """The event's bytes, a fresh checkpoint, and the RFC 6962 proof that the one is in the other."""
        event, signed = self.get_object(), checkpoint()
        [inclusion] = proven([event], signed.size)
        return Response(inclusion.model_dump() | {"checkpoint": str(signed)})
