import django_filters as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.models import Channel, Notification, NotificationAttempt
from approvals.notifications.channels import remove_channel, save_channel
from approvals.roles import Role
from runs.api.base import Resource
from runs.api.bodies import filled


class ChannelSerializer(serializers.ModelSerializer[Channel]):
    topics = serializers.ListField(child=serializers.CharField(max_length=64), required=False)

    class Meta:
        model = Channel
        exclude = ("id",)


class TrySerializer(serializers.ModelSerializer[NotificationAttempt]):
    class Meta:
        model = NotificationAttempt
        fields = ("at", "error")


class NotificationSerializer(serializers.ModelSerializer[Notification]):
    channel = serializers.CharField(source="channel.name")
    attempts = TrySerializer(many=True)

    class Meta:
        model = Notification
        fields = ("id", "channel", "kind", "project", "run", "title", "body", "state", "attempts", "created_at")


class NotificationFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter()
    channel = filters.CharFilter("channel__name")
    state = filters.ChoiceFilter(choices=Notification.State.choices)


class Channels(Resource[Channel]):
    """Where notifications go."""

    queryset = Channel.objects.all()
    serializer_class = ChannelSerializer
    filterset_fields = ("project",)
    project_lookup = "project"
    lookup_field = "name"
    read_roles = (Role.ADMIN,)
    order = "oldest"

    @extend_schema(responses={201: ChannelSerializer})
    def create(self, request: Request) -> Response:
        """Add an Apprise channel or a signed webhook."""
        return self.show(save_channel(filled(Channel(), ChannelSerializer, self.raw_body()), self.actor), 201)

    def partial_update(self, request: Request, name: str) -> Response:
        """Change the keys given."""
        return self.show(save_channel(filled(self.get_object(), ChannelSerializer, self.raw_body()), self.actor))

    def destroy(self, request: Request, name: str) -> Response:
        """Remove the channel and its log."""
        remove_channel(self.get_object(), self.actor)
        return Response(status=204)


class Notifications(Resource[Notification]):
    """The delivery log."""

    queryset = Notification.objects.select_related("channel").prefetch_related("attempts")
    serializer_class = NotificationSerializer
    filterset_class = NotificationFilter
    project_lookup = "project"
    read_roles = (Role.ADMIN,)
