"""Users, their roles and the projects that they are limited to."""

import django.contrib.auth.admin  # noqa: F401  (registers the pages that are taken out below)
from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.http import HttpRequest, HttpResponse

from approvals.errors import Invalid
from approvals.ledger.actors import Actor
from approvals.roles import Role, role_of, visible_projects
from approvals.signin import sign_in_path
from approvals.users import add_user, set_active, set_role
from runs.admin.base import Menu, Pages, project_choices
from runs.admin.routes import Action, ActionForm

ADMINS = (Role.ADMIN,)
ROLES = {
    Role.SUBMITTER: "Submitter: starts and steers their own runs",
    Role.APPROVER: "Approver: decides requests",
    Role.AUDITOR: "Auditor: reads everything, the ledger included, and changes nothing",
    Role.ADMIN: "Admin: all of that, and projects, policies and users",
}

# Django's own would set passwords and permissions with no event on the ledger.
admin.site.unregister([User, Group])


class RoleForm(ActionForm):
    role = forms.ChoiceField(choices=list(ROLES.items()), widget=forms.RadioSelect)
    everywhere = forms.BooleanField(label="In every project, present and future", required=False, initial=True)
    projects = forms.MultipleChoiceField(label="Or only in", required=False, widget=forms.CheckboxSelectMultiple)

    def prepare(self) -> None:
        member = getattr(self.row, "member", None)
        limits = member.projects if member else None
        choices = dict(project_choices(None)) | {name: name for name in limits or ()}
        self.fields["projects"].choices = list(choices.items())  # type: ignore[attr-defined]
        if member:
            self.initial = {"role": member.role, "everywhere": limits is None, "projects": limits}

    def limits(self) -> list[str] | None:
        everywhere, projects = self.cleaned_data["everywhere"], self.cleaned_data["projects"]
        if everywhere == bool(projects):
            raise Invalid("Choose either every project, or some by name.")
        return projects or None


class UserForm(RoleForm):
    name = forms.CharField(max_length=150)
    field_order = ["name"]


@admin.register(User)
class Users(Pages[User]):
    read_roles = ADMINS
    project_lookup = None
    menu = Menu("Set-up", "group")
    list_select_related = ("member",)
    list_display = ("username", "role", "projects", "last_login")
    fields = ("role", "projects", "last_login", "date_joined")
    csv_fields = ("username", "member__role", "member__projects", "is_active", "last_login")

    def role(self, user: User) -> str:
        return (role_of(user) or ("none" if user.is_active else "disabled")).capitalize()

    def projects(self, user: User) -> list[str]:
        projects = visible_projects(user)
        return ["All"] if projects is None else projects

    @Action(label="Add a user", roles=ADMINS, on_row=False, form=UserForm, tone="primary")
    def add(self, request: HttpRequest, form: UserForm) -> HttpResponse:
        user = add_user(form.cleaned_data["name"], form.cleaned_data["role"], form.actor, form.limits())
        return self._show_link(request, user, form.actor)

    @Action(label="Change role", submit="Save", roles=ADMINS, form=RoleForm)
    def edit(self, request: HttpRequest, form: RoleForm) -> User:
        set_role(form.row, form.cleaned_data["role"], form.actor, form.limits())
        return User(pk=form.row.pk)

    @Action(label="Make a sign-in link", roles=ADMINS, explain="Whoever opens it can choose this user's password.")
    def link(self, request: HttpRequest, form: ActionForm) -> HttpResponse:
        return self._show_link(request, form.row, form.actor)

    @Action(
        label="Disable",
        roles=ADMINS,
        when=lambda user, actor: user.is_active,
        explain="Their sessions and tokens stop working at once. Their history stays.",
        tone="danger",
    )
    def disable(self, request: HttpRequest, form: ActionForm) -> User:
        set_active(form.row, False, form.actor)
        return User(pk=form.row.pk)

    @Action(label="Enable", roles=ADMINS, when=lambda user, actor: not user.is_active)
    def enable(self, request: HttpRequest, form: ActionForm) -> User:
        set_active(form.row, True, form.actor)
        return User(pk=form.row.pk)

    def _show_link(self, request: HttpRequest, user: User, actor: Actor) -> HttpResponse:
        secrets = [("Sign-in link, good once and for three days", settings.PUBLIC_URL + sign_in_path(user, actor))]
        return self.page(request, "admin/secret.html", f"Send this to {user}", user, secrets=secrets)
