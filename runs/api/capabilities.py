import django_filters as filters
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
    state = filters.ChoiceFilter(choices=Capability.State.choices)
    search = filters.CharFilter(
        method=lambda rows, name, text: capabilities.search(rows, text), help_text="Words of its name, summary or path."
    )


class Capabilities(ExportableResource[Capability]):
    """Modules, public functions and classes, with the run that made them."""

    queryset = Capability.objects.select_related("project")
    serializer_class = CapabilitySerializer
    filterset_class = CapabilityFilter
    project_lookup = "project__name"
