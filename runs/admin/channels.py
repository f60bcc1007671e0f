"""Where notifications go, and the log of their delivery."""

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html_join

from approvals.models import Channel, Notification
from approvals.notifications.channels import remove_channel, save_channel
from approvals.roles import Role
from runs.admin.base import Menu, Pages, project_choices
from runs.admin.routes import Action, ActionForm
from runs.admin.runs import run_link
from runs.admin.schema_forms import Lines
from runs.admin.text import block, stamp, url_of, visible

ADMINS = (Role.ADMIN,)


class ChannelForm(ActionForm):
    def prepare(self) -> None:
        topics = Lines(required=False, help_text="Such as approval or run.failed, one on each line. Empty: all.")
        self.fields = forms.fields_for_model(Channel) | {
            "project": forms.ChoiceField(choices=[("", "All"), *project_choices(None)], required=False),
            "topics": topics,
        }
        if self.row:
            self.initial = forms.model_to_dict(self.row) | {"topics": topics.written(self.row.topics)}

    def save(self) -> Channel:
        return save_channel(self.applied_to(self.row or Channel()), self.actor)


@admin.register(Channel)
class Channels(Pages[Channel]):
    read_roles = ADMINS
    project_lookup = None
    menu = Menu("Set-up", "notifications")
    empty = "Nobody is told when a request waits. Add a channel: a signed webhook, or chat and mail through Apprise."
    list_display = ("name", "kind", "project", "topics")
    fields = ("kind", "url", "secret_env", "project", "topics")

    @Action(label="Add a channel", roles=ADMINS, on_row=False, form=ChannelForm, tone="primary")
    def add(self, request: HttpRequest, form: ChannelForm) -> Channel:
        return form.save()

    @Action(label="Edit", submit="Save", roles=ADMINS, form=ChannelForm)
    def edit(self, request: HttpRequest, form: ChannelForm) -> Channel:
        return form.save()

    @Action(label="Remove", roles=ADMINS, explain="Its delivery log goes with it.", tone="danger")
    def remove(self, request: HttpRequest, form: ActionForm) -> HttpResponse:
        remove_channel(form.row, form.actor)
        return redirect(url_of(Channel, "changelist"))


@admin.register(Notification)
class Notifications(Pages[Notification]):
    read_roles = ADMINS
    project_lookup = "project"
    menu = Menu("Set-up", "outgoing_mail")
    heading = "Notification log"
    empty = "Nothing has been sent. Once there is a channel, each message and each try is listed here."
    list_select_related = ("channel",)
    list_display = ("title", "state", "channel", "tries", "created_at")
    list_filter = ("state",)
    fields = ("state", "channel", "kind", "project", "in_run", "text", "created_at", "log")
    csv_fields = ("id", "channel__name", "kind", "project", "run", "title", "state", "tries", "created_at")

    @admin.display(description="Run")
    def in_run(self, notification: Notification) -> str:
        return run_link(notification.run)

    def text(self, notification: Notification) -> str:
        return block(notification.body)

    def log(self, notification: Notification) -> str:
        tries = ((stamp(each.at), visible(each)) for each in notification.attempts.all())
        return format_html_join("", "<p><time>{}</time>: {}</p>", tries) or "Not tried yet."
