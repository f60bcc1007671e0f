"""Deliveries: what the platform did outside itself."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.safestring import SafeString

from approvals.roles import Role
from runs.actions.rollback import roll_back, why_not
from runs.admin import text
from runs.admin.base import Menu, Pages, actor_of
from runs.admin.routes import Action, ActionForm
from runs.models import Delivery


@admin.register(Delivery)
class Deliveries(Pages[Delivery]):
    project_lookup = "run__project__name"
    menu = Menu("Work", "rocket_launch")
    empty = "Nothing has been delivered yet. Merges, branches, pull requests, tags and deployments appear here."
    list_display = ("kind", "state", "target", "short_commit", "project", "run", "created_at")
    list_select_related = ("run__project",)
    list_filter = ("kind", "state")
    fields = (
        *("state", "step", "project", "run", "target", "full_commit", "on_github", "approval", "replaces", "remarks"),
        *("created_at", "finished_at"),
    )
    csv_fields = ("id", "run__project__name", "run", "kind", "state", "target", "commit", "link", "created_at")

    def rows(self, request: HttpRequest) -> QuerySet[Delivery]:
        return super().rows(request) & Delivery.objects.seen_by(actor_of(request))

    def project(self, delivery: Delivery) -> object:
        return delivery.run.project if delivery.run else None

    @admin.display(description="commit")
    def short_commit(self, delivery: Delivery) -> SafeString:
        return text.code(delivery.commit[:10])

    @admin.display(description="commit")
    def full_commit(self, delivery: Delivery) -> SafeString:
        return text.code(delivery.commit)

    @admin.display(description="on GitHub")
    def on_github(self, delivery: Delivery) -> SafeString | None:
        return text.link(delivery.link, delivery.link) if delivery.link.startswith(("https://", "http://")) else None

    @admin.display(description="detail")
    def remarks(self, delivery: Delivery) -> SafeString:
        return text.block(delivery.detail)

    def detail_context(self, request: HttpRequest, row: Delivery) -> dict[str, Any]:
        return {"live": row.state == Delivery.State.INTENDED}

    @Action(
        label="Roll back",
        roles=(Role.APPROVER,),
        when=lambda delivery, actor: not why_not(delivery),
        explain="The version that this one replaced gets the traffic again. The merge stays on its branch.",
        tone="danger",
    )
    def rollback(self, request: HttpRequest, form: ActionForm) -> Delivery:
        return roll_back(form.actor, form.row.pk)
