"""API tokens: one's own, or everyone's for an admin."""

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from approvals.models import Token
from approvals.roles import Role, may
from approvals.tokens import DEFAULT_DAYS, MOST_DAYS, issue_token, revoke_token, visible_tokens
from runs.admin.base import Menu, Pages, actor_of
from runs.admin.routes import ANY_ROLE, Action, ActionForm
from runs.admin.text import badge


class TokenForm(ActionForm):
    name = forms.CharField(max_length=100, required=False, help_text="What it is for.")
    days = forms.IntegerField(label="Days until it expires", initial=DEFAULT_DAYS, min_value=1, max_value=MOST_DAYS)

    def prepare(self) -> None:
        if may(self.actor, Role.ADMIN):
            users = User.objects.filter(is_active=True).order_by("username")
            self.fields["user"] = forms.ModelChoiceField(users, initial=self.actor.user, empty_label=None)


@admin.register(Token)
class Tokens(Pages[Token]):
    project_lookup = None
    menu = Menu("Set-up", "key")
    heading = "API tokens"
    empty = "No token yet. Make one to use the API, or the command line under your own name."
    list_display = ("token", "status", "name", "owner", "expires_at")
    fields = ("status", "name", "owner", "created_at", "expires_at", "revoked_at")

    def rows(self, request: HttpRequest) -> QuerySet[Token]:
        return visible_tokens(actor_of(request))

    def token(self, token: Token) -> str:
        return str(token)

    def status(self, token: Token) -> str:
        return badge(token.state)

    def owner(self, token: Token) -> str:
        return token.user.username

    @Action(label="Make a token", roles=ANY_ROLE, on_row=False, form=TokenForm, tone="primary")
    def add(self, request: HttpRequest, form: TokenForm) -> HttpResponse:
        given = form.cleaned_data
        token, secret = issue_token(given.get("user", request.user), form.actor, given["name"], given["days"])
        return self.page(request, "admin/secret.html", "New token", token, secrets=[("Token", secret)])

    @Action(
        label="Revoke",
        roles=ANY_ROLE,
        when=lambda token, actor: token.state == "active",
        explain="It stops working at once, and for good.",
        tone="danger",
    )
    def revoke(self, request: HttpRequest, form: ActionForm) -> Token:
        return revoke_token(form.row.pk, form.actor)
