from dataclasses import asdict
from typing import Any

import django_filters as filters
from drf_spectacular.utils import extend_schema, extend_schema_field
from pydantic import Field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from runs.actions.projects import add_project, changes_between, set_policy
from runs.api.base import Resource
from runs.models import PolicyVersion, Project
from runs.specs.policy import Policy, Setup
from runs.specs.schema import Line, Name


class ProjectRules(Setup):
    policy: Policy = Field(default_factory=Policy)

    def setup(self) -> Setup:
        return Setup.model_construct(**{name: getattr(self, name) for name in Setup.model_fields})


class NewProject(ProjectRules):
    name: Name
    repo: Line = Field(min_length=1, description="A path on the server, or a git URL.")
    token_env: Line = Field(default="", description="For an HTTPS URL: the name of the variable that holds its token.")


@extend_schema_field(Policy)  # type: ignore[arg-type]
class PolicyField(serializers.JSONField):
    pass


class ProjectSerializer(serializers.ModelSerializer[Project]):
    """Also has each key of the set-up, as it is given when a project is added."""

    policy = PolicyField(source="version.policy.stored")
    policy_version = serializers.IntegerField(source="version.number")

    class Meta:
        model = Project
        fields = ("name", "repo", "token_env", "policy", "policy_version", "created_at")

    def to_representation(self, project: Project) -> dict[str, Any]:
        return super().to_representation(project) | project.version.setup.stored()


class ProjectFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter("name")


class VersionSerializer(serializers.ModelSerializer[PolicyVersion]):
    project = serializers.CharField(source="project.name")
    setup = serializers.JSONField(source="setup_values")
    policy = serializers.JSONField(source="policy_values")
    changes = serializers.SerializerMethodField(help_text="Each with key, old, new and weakens.")

    class Meta:
        model = PolicyVersion
        fields = ("id", "project", "number", "state", "author", "created_at", "changes", "setup", "policy")

    def get_changes(self, version: PolicyVersion) -> list[dict[str, Any]]:
        changes = changes_between(version.previous, version.setup, version.policy) if version.previous else []
        return [asdict(change) for change in changes]


class VersionFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter("project__name")
    state = filters.ChoiceFilter(choices=PolicyVersion.State.choices)


class Projects(Resource[Project]):
    """Repositories, each with the set-up and policy in force."""

    queryset = Project.objects.select_related("current")
    serializer_class = ProjectSerializer
    filterset_class = ProjectFilter
    project_lookup = lookup_field = "name"
    order = "oldest"

    @extend_schema(request=NewProject, responses={201: ProjectSerializer})
    def create(self, request: Request) -> Response:
        """Add a project."""
        new = self.body(NewProject)
        return self.show(add_project(self.actor, new.name, new.repo, new.setup(), new.policy, new.token_env), 201)

    @extend_schema(request=ProjectRules, responses={200: ProjectSerializer, 202: ProjectSerializer})
    def partial_update(self, request: Request, name: str) -> Response:
        """Change the keys given. 202: it weakens the policy, so the old one holds until another person approves."""
        project, given = self.get_object(), self.raw_body()
        if isinstance(policy := given.get("policy", {}), dict):
            given["policy"] = project.version.policy_values | policy
        rules = ProjectRules.parse(project.version.setup_values | given)
        version = set_policy(self.actor, project, rules.setup(), rules.policy)
        return self.show(self.get_object(), 202 if version.state == PolicyVersion.State.PROPOSED else 200)


class Policies(Resource[PolicyVersion]):
    """Every version of each project's set-up and policy, with what it changed."""

    queryset = PolicyVersion.objects.select_related("project", "previous")
    serializer_class = VersionSerializer
    filterset_class = VersionFilter
    project_lookup = "project__name"
