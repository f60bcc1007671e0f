import django_filters as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.roles import visible_projects
from runs.actions.patterns import PatternChange, change_pattern
from runs.api.base import ExportableResource
from runs.learning import patterns
from runs.learning.lift import lifts
from runs.models import Pattern
from runs.specs.schema import Schema


class PatternSerializer(serializers.ModelSerializer[Pattern]):
    project = serializers.CharField(source="project.name")
    win_rate = serializers.FloatField(allow_null=True)

    class Meta:
        model = Pattern
        exclude = ("fingerprint",)


class PatternDetailSerializer(PatternSerializer):
    sources = serializers.SerializerMethodField(help_text="The latest runs that taught it.")

    def get_sources(self, pattern: Pattern) -> list[str]:
        return list(pattern.sources.order_by("-id").values_list("run", flat=True)[:100])


class PatternFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter("project__name")
    run = filters.CharFilter("sources__run_id", distinct=True)
    kind = filters.ChoiceFilter(choices=Pattern.Kind.choices)
    state = filters.ChoiceFilter(choices=Pattern.State.choices)
    error_class = filters.CharFilter()
    search = filters.CharFilter(method=lambda rows, name, text: patterns.search(rows, text))


class Lifts(Schema):
    measures: list[dict[str, str | float | None]]


class Patterns(ExportableResource[Pattern]):
    """Lessons from earlier runs, each with its uses and its win rate."""

    queryset = Pattern.objects.select_related("project")
    serializer_class = PatternSerializer
    detail_serializer_class = PatternDetailSerializer
    filterset_class = PatternFilter
    project_lookup = "project__name"

    @extend_schema(request=PatternChange)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Edit, pin, disable or promote a pattern."""
        return self.show(change_pattern(self.actor, self.get_object(), self.body(PatternChange)))

    @extend_schema(responses=Lifts, parameters=[OpenApiParameter("project", str)])
    @action(detail=False)
    def lift(self, request: Request) -> Response:
        """Phases that were shown a pattern against those from which it was withheld, with a 95% interval."""
        found = lifts(visible_projects(self.user), request.query_params.get("project", ""))
        return Response({"measures": [lift._asdict() for lift in found]})
