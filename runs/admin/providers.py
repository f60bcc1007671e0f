"""Providers: the models that policies name."""

from django.contrib import admin
from django.forms import fields_for_model, model_to_dict
from django.http import HttpRequest

from approvals.roles import Role
from runs.actions.providers import save_provider
from runs.admin.base import Menu, Pages
from runs.admin.routes import Action, ActionForm
from runs.models import Provider


class ProviderForm(ActionForm):
    def prepare(self) -> None:
        self.fields = fields_for_model(Provider)
        if self.row:
            self.initial = model_to_dict(self.row)
            self.fields["name"].disabled = True


@admin.register(Provider)
class Providers(Pages[Provider]):
    read_roles = (Role.AUDITOR,)
    project_lookup = None
    menu = Menu("Set-up", "smart_toy")
    empty = (
        "No provider yet. An admin can add any server that speaks OpenAI's Chat Completions. Until then, runs use "
        "OPENAI_API_KEY, OPENAI_BASE_URL and AUTOPLATFORM_MODEL."
    )
    list_display = ("name", "model", "base_url", "api_key_env")
    fields = tuple(fields_for_model(Provider))

    @Action(label="Add a provider", roles=(Role.ADMIN,), on_row=False, form=ProviderForm, tone="primary")
    def add(self, request: HttpRequest, form: ProviderForm) -> Provider:
        return save_provider(form.actor, form.applied_to(Provider()))

    @Action(label="Edit", submit="Save", roles=(Role.ADMIN,), form=ProviderForm)
    def edit(self, request: HttpRequest, form: ProviderForm) -> Provider:
        return save_provider(form.actor, form.applied_to(form.row))
