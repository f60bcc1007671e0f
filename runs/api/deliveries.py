import django_filters as filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.roles import Role
from runs.actions.rollback import roll_back
from runs.api.base import ExportableResource
from runs.api.fields import TextOrNull
from runs.models import Delivery


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    project = serializers.CharField(source="run.project.name", allow_null=True)
    link = TextOrNull(help_text="Its page on GitHub.")
    step = TextOrNull(help_text=f"Of a deployment under way: {', '.join(Delivery.Step.values)}.")

    class Meta:
        model = Delivery
        fields = (
            *("id", "project", "run", "kind", "state", "step", "target", "commit", "link", "approval", "replaces"),
            *("detail", "created_at", "finished_at"),
        )


class DeliveryFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter("run__project__name")
    run = filters.CharFilter("run_id")
    kind = filters.ChoiceFilter(choices=Delivery.Kind.choices)
    state = filters.ChoiceFilter(choices=Delivery.State.choices)


class Deliveries(ExportableResource[Delivery]):
    """Effects outside the platform: merges, branches, pull requests, tags, deployments and launches."""

    queryset = Delivery.objects.select_related("run__project").defer("run__goal", "run__assessment")
    serializer_class = DeliverySerializer
    filterset_class = DeliveryFilter
    project_lookup = "run__project__name"

    def get_queryset(self) -> QuerySet[Delivery]:
        return super().get_queryset() & Delivery.objects.seen_by(self.actor)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], write_roles=(Role.APPROVER,))
    def rollback(self, request: Request, pk: str) -> Response:
        """Give the traffic back to the version that this deployment replaced. Answers with the delivery to follow."""
        return self.show(roll_back(self.actor, self.get_object().pk))
