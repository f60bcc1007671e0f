from typing import Literal

import django_filters as filters
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.models import ApprovalRequest, Decision
from runs.actions.decide import decide
from runs.api.base import ANY_ROLE, ExportableResource
from runs.api.fields import TextOrNull
from runs.models import Artifact
from runs.specs.schema import Schema


class NewDecision(Schema):
    decision: Literal["approve", "reject", "request_changes"]
    digest: str = Field(description="The request's digest, as it was when you read it.")
    comment: str | None = Field(default=None, description="With request_changes, it goes to the builder.")


class DecisionSerializer(serializers.ModelSerializer[Decision]):
    actor = serializers.CharField(source="actor_name")

    class Meta:
        model = Decision
        fields = ("actor", "actor_kind", "decision", "comment", "self_approved", "created_at")


class ApprovalSerializer(serializers.ModelSerializer[ApprovalRequest]):
    run = TextOrNull()
    submitter = serializers.CharField(source="submitter_name")
    decisions = DecisionSerializer(many=True)

    class Meta:
        model = ApprovalRequest
        fields = (
            *("id", "kind", "state", "digest", "run", "project", "title", "reasons", "facts", "submitter"),
            *("required", "approvers", "decisions", "created_at", "expires_at", "settled_at"),
        )


class ApprovalDetailSerializer(ApprovalSerializer):
    diff = serializers.SerializerMethodField()

    class Meta:
        model = ApprovalRequest
        fields = (*ApprovalSerializer.Meta.fields, "details", "diff")

    def get_diff(self, request: ApprovalRequest) -> str | None:
        diff = Artifact.objects.filter(pk=request.details.get("diff")).first()
        return diff.text if diff and not diff.purged else None


class ApprovalFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter()
    run = filters.CharFilter()
    kind = filters.CharFilter()
    state = filters.ChoiceFilter(choices=ApprovalRequest.State.choices)


class Approvals(ExportableResource[ApprovalRequest]):
    """Questions to people. A single request comes with its diff and all that was found out about it."""

    queryset = ApprovalRequest.objects.prefetch_related("decisions").defer("details")
    serializer_class = ApprovalSerializer
    detail_serializer_class = ApprovalDetailSerializer
    filterset_class = ApprovalFilter
    project_lookup = "project"

    @extend_schema(request=NewDecision)
    @action(detail=True, methods=["post"], write_roles=ANY_ROLE)  # the action checks the role, and records a refusal
    def decide(self, request: Request, pk: str) -> Response:
        """For an approver or admin other than the submitter. 409 if the digest differs, or it is no longer pending."""
        request_id, new = self.get_object().pk, self.body(NewDecision)
        return self.show(decide(self.actor, request_id, new.decision, new.digest, new.comment or ""))
