from datetime import datetime
from typing import Any

import django_filters as filters
from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema, extend_schema_field
from pydantic import BaseModel, Field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.errors import Invalid
from approvals.roles import Role, require
from runs.actions import control, preview, repeat, submit
from runs.actions.purge import purge_expired
from runs.api.access import slow_request
from runs.api.base import ExportableResource, download
from runs.api.fields import MomentFilter, TextOrNull
from runs.api.following import FollowQuery, News, follow
from runs.api.phases import PhaseSerializer
from runs.evidence.bundle import Bundle
from runs.evidence.commits import with_commit
from runs.evidence.gathering import export_bundle
from runs.models import Project, Run
from runs.specs.plans import Plan
from runs.specs.schema import Name, Schema
from runs.steps.estimate import Estimate

MOST_RUNS_AT_ONCE = 200


class NewRun(Plan):
    project: Name
    force: bool = Field(default=False, description="Start it even if the same goal is under way, or is done.")


class RunSerializer(serializers.ModelSerializer[Run]):
    project = serializers.CharField(source="project.name")
    title = serializers.CharField()
    submitter = serializers.CharField(source="submitter_name")
    commit = TextOrNull(help_text="The verified result.")

    class Meta:
        model = Run
        fields = (
            *("id", "project", "title", "goal", "submitter", "state", "stage", "reason", "detail", "commit"),
            *("score", "tokens", "cost", "created_at", "finished_at"),
        )


class RunDetailSerializer(RunSerializer):
    policy_version = serializers.IntegerField(source="version.number")
    seconds = serializers.FloatField(source="seconds_used")
    base = TextOrNull()
    phases = serializers.SerializerMethodField()

    class Meta:
        model = Run
        fields = (
            *RunSerializer.Meta.fields,
            *("policy_version", "base", "test_command", "targets", "guidance", "estimate", "assessment", "seconds"),
            *("activity", "live_log", "reverts", "replay_of", "purged", "phases"),
        )

    @extend_schema_field(PhaseSerializer(many=True))
    def get_phases(self, run: Run) -> Any:
        return PhaseSerializer(run.phases.order_by("id").defer("live_log"), many=True).data


class PreviewSerializer(serializers.Serializer[preview.Preview]):
    test_command = serializers.CharField()
    targets = serializers.ListField(child=serializers.CharField())
    estimate = serializers.SerializerMethodField()
    warnings = serializers.ListField(child=serializers.CharField())

    def get_estimate(self, found: preview.Preview) -> Estimate:
        return found.estimate.model_dump(mode="json")  # type: ignore[return-value]


class RunFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter("project__name")
    state = filters.ChoiceFilter(choices=Run.State.choices)
    reason = filters.CharFilter()
    submitter = filters.CharFilter("submitter_name")
    commit = filters.CharFilter(method="made", help_text="Any commit that the run made: 7 to 40 hex digits.")
    since = MomentFilter("created_at", "gte")
    before = MomentFilter(method="made_before")

    def made(self, runs: QuerySet[Run], name: str, commit: str) -> QuerySet[Run]:
        return with_commit(runs, commit)

    def made_before(self, runs: QuerySet[Run], name: str, moment: datetime) -> QuerySet[Run]:
        """Pages go by id, so that is bounded too. Ids sort by time, but at random within a millisecond."""
        latest = Run.objects.filter(created_at__lt=moment).order_by("-created_at").values_list("pk", flat=True)
        return runs.filter(created_at__lt=moment, pk__lte=max(latest[:MOST_RUNS_AT_ONCE], default=""))


class Purged(BaseModel):
    runs: int


class Runs(ExportableResource[Run]):
    """One goal each, from submission to delivery."""

    queryset = Run.objects.select_related("project", "version").defer("version__setup_values", "version__policy_values")
    serializer_class = RunSerializer
    detail_serializer_class = RunDetailSerializer
    filterset_class = RunFilter
    project_lookup = "project__name"
    write_roles = (Role.SUBMITTER,)

    @extend_schema(request=NewRun, responses={201: RunDetailSerializer})
    def create(self, request: Request) -> Response:
        """Start a run. Unless `force` is set, a duplicate gets 409."""
        new = self.body(NewRun)
        return self.show(submit.submit(self.actor, *self._parts(new), force=new.force), 201)

    @extend_schema(request=NewRun, responses=PreviewSerializer)
    @action(detail=False, methods=["post"])
    def estimate(self, request: Request) -> Response:
        """A dry run: the target tests and an estimate, with no model call. It may take one run of the tests."""
        project, plan = self._parts(self.body(NewRun))
        with slow_request():
            return Response(PreviewSerializer(preview.preview(self.actor, project, plan)).data)

    @extend_schema(request=None, responses=Purged)
    @action(detail=False, methods=["post"], write_roles=(Role.ADMIN,))
    def purge(self, request: Request) -> Response:
        """Purge now what has outlived `retention_days`. To shorten that takes a second person, so no age is taken."""
        self.body(Schema)
        with slow_request():
            return Response(Purged(runs=purge_expired(self.actor)).model_dump())

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """End the run now. For its submitter or an admin."""
        return self.show(control.cancel(self.actor, self.get_object().pk))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        """Start no further attempt until the run is resumed. For its submitter or an admin."""
        return self.show(control.pause(self.actor, self.get_object().pk))

    @extend_schema(request=control.Resumption)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        """Continue a failed or paused run. For its submitter or an admin."""
        return self.show(control.resume(self.actor, self.get_object().pk, self.body(control.Resumption)))

    @extend_schema(request=None, responses={201: RunDetailSerializer})
    @action(detail=True, methods=["post"])
    def revert(self, request: Request, pk: str) -> Response:
        """Start a run that takes this run's merged change out again."""
        return self.show(repeat.revert(self.actor, self.get_object().pk), 201)

    @extend_schema(request=None, responses={201: RunDetailSerializer})
    @action(detail=True, methods=["post"], write_roles=(Role.SUBMITTER, Role.AUDITOR))
    def replay(self, request: Request, pk: str) -> Response:
        """Start a run that must make the same tree from this run's recorded replies."""
        return self.show(repeat.replay(self.actor, self.get_object().pk), 201)

    @extend_schema(parameters=FollowQuery.parameters(), responses=News)
    @action(detail=True)
    def events(self, request: Request, pk: str) -> Response:
        """Follow a run: waits for events after the cursor. `next` is null once the run has ended and all are sent."""
        return follow(request, self.get_object())

    @extend_schema(responses=Bundle)
    @action(detail=True, read_roles=(Role.AUDITOR,))
    def evidence(self, request: Request, pk: str) -> HttpResponseBase:
        """The run's evidence bundle, for `autoplatform evidence verify`."""
        run = self.get_object()
        with slow_request():
            return download(f"evidence-{run.pk}.json", "application/json", [export_bundle(self.actor, run).dump()])

    def _parts(self, new: NewRun) -> tuple[Project, Plan]:
        require(self.actor, project=new.project)
        project = Project.objects.select_related("current").filter(name=new.project).first()
        if project is None:
            raise Invalid(f"project: there is no project called {new.project}.")
        # A plain Plan, so that `force` has no part in what makes two runs the same.
        return project, Plan.model_construct(**{name: getattr(new, name) for name in Plan.model_fields})
