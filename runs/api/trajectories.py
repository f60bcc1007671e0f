from typing import Any, Literal

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from runs.api.base import Resource, download
from runs.api.pages import Query
from runs.learning import buffer
from runs.models import Trajectory
from runs.specs.schema import Schema


class TrajectorySerializer(serializers.ModelSerializer[Trajectory]):
    project = serializers.CharField(source="run.project.name")
    outcome = serializers.CharField(help_text="succeeded, failed, or rejected by a person.")
    reward = serializers.FloatField()

    class Meta:
        model = Trajectory
        fields = ("id", "project", "run", "key", "outcome", "reward", "attempts_made", "tokens", "cost", "finished_at")


class TrajectoryDetailSerializer(TrajectorySerializer):
    steps = serializers.SerializerMethodField()

    class Meta:
        model = Trajectory
        fields = (*TrajectorySerializer.Meta.fields, "steps")

    def get_steps(self, trajectory: Trajectory) -> list[dict[str, Any]]:
        return list(buffer.whole(trajectory)["steps"])


class Rate(Schema):
    name: str
    trajectories: int
    succeeded: int


class Rates(Schema):
    model: list[Rate]
    project: list[Rate]
    error_class: list[Rate]


class ExportQuery(Query):
    form: Literal["steps", "chat"] = Field(default="steps", description="chat: accepted exchanges, to fine-tune on.")


class Trajectories(Resource[Trajectory]):
    """The replay buffer: each phase that has ended. A single one comes with its steps."""

    queryset = Trajectory.objects.select_related("run__project", "accepted")
    serializer_class = TrajectorySerializer
    detail_serializer_class = TrajectoryDetailSerializer
    filterset_class = buffer.Choice
    project_lookup = "run__project__name"

    @extend_schema(responses=Rates, filters=True)
    @action(detail=False)
    def rates(self, request: Request) -> Response:
        """Success by model, project and error class."""
        found = buffer.success_rates(self.filter_queryset(self.get_queryset()))
        return Response({group: [rate._asdict() for rate in rates] for group, rates in found.items()})

    @extend_schema(responses={(200, buffer.MEDIA_TYPE): str}, filters=True, parameters=ExportQuery.parameters())
    @action(detail=False)
    def export(self, request: Request) -> HttpResponseBase:
        """JSON Lines, without secrets or hidden tests."""
        rows, form = self.filter_queryset(self.get_queryset()), ExportQuery.parse(request.query_params.dict()).form
        return download("trajectories.jsonl", buffer.MEDIA_TYPE, buffer.export(self.actor, rows, form))
