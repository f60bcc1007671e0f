from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.roles import Role
from runs.actions.providers import save_provider
from runs.api.base import Resource
from runs.api.bodies import filled
from runs.models import Provider


class ProviderSerializer(serializers.ModelSerializer[Provider]):
    class Meta:
        model = Provider
        exclude = ("id",)


class Providers(Resource[Provider]):
    """Models on servers that speak Chat Completions. Keys are never stored."""

    queryset = Provider.objects.all()
    serializer_class = ProviderSerializer
    project_lookup = None
    lookup_field = "name"
    read_roles = (Role.AUDITOR,)
    order = "oldest"

    @extend_schema(responses={201: ProviderSerializer})
    def create(self, request: Request) -> Response:
        """Add a provider."""
        return self.show(save_provider(self.actor, filled(Provider(), ProviderSerializer, self.raw_body())), 201)

    def partial_update(self, request: Request, name: str) -> Response:
        """Change the keys given."""
        return self.show(save_provider(self.actor, filled(self.get_object(), ProviderSerializer, self.raw_body())))
