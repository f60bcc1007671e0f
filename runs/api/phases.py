import django_filters as filters
from rest_framework import serializers

from runs.api.base import Resource
from runs.api.fields import TextOrNull
from runs.models import Phase


class PhaseSerializer(serializers.ModelSerializer[Phase]):
    goal = serializers.CharField(source="spec.goal")
    depends_on = serializers.ListField(source="spec.depends_on", child=serializers.CharField())
    attempts = serializers.IntegerField(source="attempts_made")
    commit = TextOrNull()

    class Meta:
        model = Phase
        fields = (
            *("id", "run", "key", "goal", "depends_on", "tier", "state", "reason", "detail", "activity"),
            *("attempts", "commit", "tokens", "cost", "seconds"),
        )


class PhaseDetailSerializer(PhaseSerializer):
    spec = serializers.JSONField(source="spec.stored")
    base = TextOrNull()

    class Meta:
        model = Phase
        fields = (*PhaseSerializer.Meta.fields, "kind", "spec", "base", "accepted", "live_log", "finished_at")


class PhaseFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter("run__project__name")
    run = filters.CharFilter("run_id")
    state = filters.ChoiceFilter(choices=Phase.State.choices)


class Phases(Resource[Phase]):
    """The parts of runs. A single phase comes with its live log."""

    queryset = Phase.objects.all()
    serializer_class = PhaseSerializer
    detail_serializer_class = PhaseDetailSerializer
    filterset_class = PhaseFilter
    project_lookup = "run__project__name"
    order = "oldest"
