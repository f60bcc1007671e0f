import django_filters as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.roles import Role
from runs.actions import instances
from runs.api.base import Resource
from runs.models import Instance


class InstanceSerializer(serializers.ModelSerializer[Instance]):
    url = serializers.CharField()
    api_url = serializers.CharField()
    phone_url = serializers.CharField()

    class Meta:
        model = Instance
        fields = (
            *("id", "user", "app", "state", "url", "api_url", "phone_url", "detail", "failure"),
            *("launched_by", "created_at"),
        )


class LaunchedSerializer(InstanceSerializer):
    api_key = serializers.CharField(allow_null=True, help_text="The user's token there, shown only now.")
    password = serializers.CharField(allow_null=True, help_text="The user's password there, shown only now.")

    class Meta:
        model = Instance
        fields = (*InstanceSerializer.Meta.fields, "api_key", "password")


class InstanceFilter(filters.FilterSet):  # type: ignore[misc]
    state = filters.ChoiceFilter(choices=Instance.State.choices)


class Instances(Resource[Instance]):
    """Separate installations of the platform, on Fly."""

    queryset = Instance.objects.all()
    serializer_class = InstanceSerializer
    filterset_class = InstanceFilter
    project_lookup = None
    read_roles = (Role.ADMIN,)
    shown_once = ("api_key", "password")

    @extend_schema(request=instances.Order, responses={201: LaunchedSerializer})
    def create(self, request: Request) -> Response:
        """Launch one. It answers at its `url` once its `state` is `running`."""
        launched = instances.launch(self.actor, self.body(instances.Order))
        return self.show(launched.instance, 201, api_key=launched.api_key, password=launched.password)

    @extend_schema(responses={202: InstanceSerializer})
    def destroy(self, request: Request, pk: str) -> Response:
        """Destroy it, with all its data."""
        return self.show(instances.destroy(self.actor, self.get_object().pk), 202)
