from typing import Any

import django_filters as filters
from django.db.models import QuerySet
from rest_framework import serializers

from runs.api.base import ExportableResource
from runs.learning import capabilities
from runs.models import Capability


class CapabilitySerializer(serializers.ModelSerializer[Capability]):
    project = serializers.CharField(source="project.name")

    class Meta:
        model = Capability
        exclude = ("digest",)


class CapabilityFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter("project__name")
    run = filters.CharFilter("run_id")
    kind = filters.ChoiceFilter(choices=Capability.Kind.choices)
    state = filters.ChoiceFilter(choices=Capability.State.choices, help_text="Default: active.")
    search = filters.CharFilter(
        method=lambda rows, name, text: capabilities.search(rows, text), help_text="Words of its name, summary or path."
    )


class Capabilities(ExportableResource[Capability]):
    """Modules, public functions and classes, with the run that made them."""

    queryset = Capability.objects.select_related("project")
    serializer_class = CapabilitySerializer
    filterset_class = CapabilityFilter
    project_lookup = "project__name"

    def filter_queryset(self, queryset: QuerySet[Capability, Any]) -> QuerySet[Capability, Any]:
        rows = super().filter_queryset(queryset)
        as_asked = self.detail or self.request.query_params.get("state")
        return rows if as_asked else rows.filter(state=Capability.State.ACTIVE)
