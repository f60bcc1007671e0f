import django_filters as filters
from rest_framework import serializers

from runs.api.base import ExportableResource
from runs.api.fields import ArtifactText, IdFilter, TextOrNull
from runs.models import Attempt


class AttemptSerializer(serializers.ModelSerializer[Attempt]):
    run = serializers.CharField(source="phase.run_id")
    phase_key = serializers.CharField(source="phase.key")
    sandbox = serializers.CharField(source="backend")
    commit = TextOrNull()

    class Meta:
        model = Attempt
        fields = (
            *("id", "run", "phase", "phase_key", "number", "candidate", "outcome", "error_class", "chosen", "model"),
            *("agent", "sandbox", "commit", "files", "summary", "score", "tokens", "cost", "seconds", "started_at"),
        )


class AttemptDetailSerializer(AttemptSerializer):
    diff = ArtifactText()
    output = ArtifactText()

    class Meta:
        model = Attempt
        fields = (*AttemptSerializer.Meta.fields, "base", "diff", "output", "feedback", "assessment")


class AttemptFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter("phase__run__project__name")
    run = filters.CharFilter("phase__run_id")
    phase = IdFilter("phase__id")
    outcome = filters.ChoiceFilter(choices=Attempt.Outcome.choices)
    model = filters.CharFilter()
    error_class = filters.CharFilter()


class Attempts(ExportableResource[Attempt]):
    """Each try at a phase. A single attempt comes with its diff, test output and assessment."""

    queryset = Attempt.objects.select_related("phase").defer("assessment", "phase__spec_values", "phase__live_log")
    serializer_class = AttemptSerializer
    detail_serializer_class = AttemptDetailSerializer
    filterset_class = AttemptFilter
    project_lookup = "phase__run__project__name"
    order = "oldest"
