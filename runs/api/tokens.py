import django_filters as filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.models import Token
from approvals.tokens import DEFAULT_DAYS, MOST_DAYS, issue_token, revoke_token, visible_tokens
from approvals.users import find_user
from runs.api.base import ANY_ROLE, Resource
from runs.specs.schema import Line, Schema


class NewToken(Schema):
    user: Line = Field(default="", description="Empty: yourself.")
    name: Line = Field(default="", description="What it is for.")
    days: int = Field(default=DEFAULT_DAYS, ge=1, le=MOST_DAYS)


class TokenSerializer(serializers.ModelSerializer[Token]):
    user = serializers.CharField(source="user.username")
    state = serializers.CharField(help_text="active, expired or revoked")

    class Meta:
        model = Token
        fields = ("id", "user", "name", "prefix", "state", "created_at", "expires_at", "revoked_at")


class IssuedTokenSerializer(TokenSerializer):
    token = serializers.CharField(allow_null=True, help_text="The secret, shown only now.")

    class Meta:
        model = Token
        fields = (*TokenSerializer.Meta.fields, "token")


class TokenFilter(filters.FilterSet):  # type: ignore[misc]
    user = filters.CharFilter("user__username")


class Tokens(Resource[Token]):
    """Your own API tokens; an admin sees everyone's."""

    queryset = Token.objects.none()
    serializer_class = TokenSerializer
    filterset_class = TokenFilter
    project_lookup = None
    shown_once = ("token",)

    def get_queryset(self) -> QuerySet[Token]:
        return visible_tokens(self.actor)

    @extend_schema(request=NewToken, responses={201: IssuedTokenSerializer})
    def create(self, request: Request) -> Response:
        """Issue a token. For admins alone, so that another's leaked token cannot renew itself."""
        new = self.body(NewToken)
        token, secret = issue_token(find_user(new.user) if new.user else self.user, self.actor, new.name, new.days)
        return self.show(token, 201, token=secret)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], write_roles=ANY_ROLE)
    def revoke(self, request: Request, pk: str) -> Response:
        """Stop the token at once."""
        return self.show(revoke_token(self.get_object().pk, self.actor))
