"""Instances: separate installations of the platform, on Fly."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils.safestring import SafeString

from approvals.roles import Role
from runs.actions import instances
from runs.admin import text
from runs.admin.base import Menu, Pages
from runs.admin.routes import Action, ActionForm
from runs.models import Instance


class LaunchForm(ActionForm):
    user = forms.CharField(help_text="The name of its admin.")
    region = forms.CharField(
        required=False, empty_value=None, help_text="Such as ams. Empty: AUTOPLATFORM_FLY_REGIONS."
    )


@admin.register(Instance)
class Instances(Pages[Instance]):
    read_roles = (Role.ADMIN,)
    project_lookup = None
    menu = Menu("Set-up", "cloud")
    empty = "No instance yet. Launching one needs FLY_API_TOKEN and AUTOPLATFORM_FLY_IMAGE; see docs/delivery.md."
    list_display = ("app", "state", "user", "launched_by", "created_at")
    list_filter = ("state",)
    fields = ("state", "user", "address", "phone_page", "regions", "detail", "failure", "launched_by", "created_at")

    def address(self, instance: Instance) -> SafeString:
        return text.link(instance.url, instance.url)

    def phone_page(self, instance: Instance) -> SafeString:
        return text.link(instance.phone_url, instance.phone_url)

    def detail_context(self, request: HttpRequest, row: Instance) -> dict[str, Any]:
        return {"live": row.due_at is not None}

    @Action(
        label="Launch an instance",
        roles=(Role.ADMIN,),
        on_row=False,
        form=LaunchForm,
        explain="Fly bills for its machine and volume until it is destroyed.",
        tone="primary",
    )
    def add(self, request: HttpRequest, form: LaunchForm) -> HttpResponse:
        launched = instances.launch(form.actor, instances.Order.parse(form.cleaned_data))
        instance = launched.instance
        shown = [("Phone page", instance.phone_url), ("Password", launched.password), ("API key", launched.api_key)]
        return self.page(request, "admin/secret.html", f"Launching for {instance.user}", instance, secrets=shown)

    @Action(
        label="Destroy",
        roles=(Role.ADMIN,),
        when=lambda instance, actor: instance.state in (Instance.State.LAUNCHING, Instance.State.RUNNING),
        explain="Its volume goes too, with all its runs and its ledger. This cannot be undone.",
        tone="danger",
    )
    def destroy(self, request: HttpRequest, form: ActionForm) -> Instance:
        return instances.destroy(form.actor, form.row.pk)
