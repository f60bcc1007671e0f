from django.conf import settings
from django.contrib.auth.models import User
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.ledger.append import writing
from approvals.roles import Role, role_of
from approvals.signin import sign_in_path
from approvals.users import add_user, set_active, set_role
from runs.api.base import Endpoint, Resource
from runs.specs.schema import Line, Name, Schema

Projects = list[Name] | None
_PROJECTS = "The projects that the user is limited to; null for all."


class NewUser(Schema):
    name: Line
    role: Role
    projects: Projects = Field(default=None, description=_PROJECTS)


class UserChange(Schema):
    role: Role | None = None
    projects: Projects = Field(default=None, description=_PROJECTS)
    active: bool | None = None


class UserSerializer(serializers.Serializer[User]):
    name = serializers.CharField(source="username")
    role = serializers.SerializerMethodField()
    projects = serializers.ListField(source="member.projects", child=serializers.CharField(), allow_null=True)
    active = serializers.BooleanField(source="is_active")
    last_login = serializers.DateTimeField(allow_null=True)

    def get_role(self, user: User) -> str | None:
        return user.member.role if hasattr(user, "member") else role_of(user)


class InvitedUserSerializer(UserSerializer):
    link = serializers.CharField(allow_null=True, help_text="Sets a password. It works once, within three days.")


class Users(Resource[User]):
    """People and their roles. A user is disabled, never deleted, because the ledger names them."""

    queryset = User.objects.select_related("member")
    serializer_class = UserSerializer
    project_lookup = None
    lookup_field, lookup_url_kwarg = "username", "name"
    read_roles = (Role.ADMIN,)
    shown_once = ("link",)
    order = "oldest"

    @extend_schema(request=NewUser, responses={201: InvitedUserSerializer})
    def create(self, request: Request) -> Response:
        """Add a user."""
        new = self.body(NewUser)
        return self._invite(add_user(new.name, new.role, self.actor, new.projects), 201)

    @extend_schema(request=UserChange)
    def partial_update(self, request: Request, name: str) -> Response:
        """Change the keys given."""
        change = self.body(UserChange)
        with writing():
            user = self.get_object()
            now, new_projects = UserSerializer(user).data, "projects" in change.model_fields_set
            if change.role or new_projects:
                projects = change.projects if new_projects else now["projects"]
                set_role(user, change.role or now["role"], self.actor, projects)
            if change.active is not None:
                set_active(user, change.active, self.actor)
        return self.show(user)

    @extend_schema(request=None, responses=InvitedUserSerializer)
    @action(detail=True, methods=["post"])
    def link(self, request: Request, name: str) -> Response:
        """A new sign-in link, for a lost password."""
        return self._invite(self.get_object(), 200)

    def _invite(self, user: User, status: int) -> Response:
        return self.show(user, status, link=settings.PUBLIC_URL + sign_in_path(user, self.actor))


class Me(Endpoint[User]):
    serializer_class = UserSerializer
    project_lookup = None

    def retrieve(self, request: Request) -> Response:
        """The user whose token this is."""
        return self.show(self.user)
