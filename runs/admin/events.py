"""The ledger: searching it, checking it and taking it away."""

from datetime import UTC, date, datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.html import format_html
from django.utils.http import urlencode
from django_filters import CharFilter, DateFilter

from approvals.ledger.actors import Actor
from approvals.ledger.exports import export_lines
from approvals.ledger.keys import signer
from approvals.ledger.models import Event, EventQuerySet
from approvals.ledger.stored import verify_database
from approvals.ledger.verification import Broken, Trust
from approvals.roles import Role, require_whole_ledger, visible_projects
from runs.admin.base import Menu, Pages, actor_of
from runs.admin.routes import Route
from runs.admin.runs import run_link
from runs.admin.text import block, code, link, stamp, url_of
from runs.api.access import slow_request
from runs.api.base import download
from runs.models import Artifact
from runs.narration import narrate


def _by_day(events: EventQuerySet, name: str, day: date) -> EventQuerySet:
    if name == "since":
        return events.since(datetime.combine(day, datetime.min.time(), UTC))
    return events.before(datetime.combine(day, datetime.max.time(), UTC))


def _exact(label: str, example: str = "", **options: Any) -> CharFilter:
    return CharFilter(label=label, widget=forms.TextInput({"placeholder": example}), **options)


def _sees_all(row: None, actor: Actor) -> bool:
    return actor.user is not None and visible_projects(actor.user) is None


@admin.register(Event)
class Events(Pages[Event]):
    read_roles = (Role.AUDITOR,)
    project_lookup = "project"
    menu = Menu("Audit", "history")
    heading = "Ledger"
    list_display = ("event", "time", "by", "in_run", "project", "summary")
    filters = {
        "run": _exact("Run"),
        "actor": _exact("Actor"),
        "kind": _exact("Kind", "approval.decided"),
        "file": _exact("File", "src/app.py", method=lambda events, _, path: events.touching(path)),
        "since": DateFilter(label="From", method=_by_day, widget=forms.DateInput({"type": "date"})),
        "until": DateFilter(label="To", method=_by_day, widget=forms.DateInput({"type": "date"})),
    }
    fields = ("time", "by", "actor_kind", "in_run", "project", "files", "leaf_hash", "signed_bytes")
    csv_fields = ("id", "at", "kind", "actor_kind", "actor", "run", "project", "files_json", "data_json")
    detail_template = "admin/event.html"

    def event(self, event: Event) -> str:
        return format_html('<span class="unbroken">{}</span>', event)

    @admin.display(description="Time (UTC)")
    def time(self, event: Event) -> str:
        return format_html("<time>{}</time>", stamp(event.at).removesuffix(" UTC"))

    @admin.display(description="Actor")
    def by(self, event: Event) -> str:
        return link(f"{url_of(Event, 'changelist')}?{urlencode({'actor': event.actor})}", event.actor)

    @admin.display(description="Run")
    def in_run(self, event: Event) -> str:
        return run_link(event.run)

    def summary(self, event: Event) -> str:
        short = (f"{name}: {value}" for name, value in event.data.items() if 0 < len(str(value or "")) < 40)
        return narrate(event) or ", ".join(short)[:120]

    def leaf_hash(self, event: Event) -> str:
        return code(event.hash)

    def signed_bytes(self, event: Event) -> str:
        return block(event.encode().decode())

    def detail_context(self, request: HttpRequest, row: Event) -> dict[str, Any]:
        digests = {name: value for name, value in row.data.items() if isinstance(value, str) and len(value) == 64}
        found = Artifact.objects.in_bulk(digests.values())
        return {"texts": [(name, found[digest]) for name, digest in digests.items() if digest in found]}

    @Route(label="Export signed ledger", on_row=False, when=_sees_all)
    def export(self, request: HttpRequest) -> HttpResponseBase:
        require_whole_ledger(actor_of(request))
        return download("ledger.jsonl", "application/jsonl", export_lines(actor_of(request)))

    @Route(label="Verify", on_row=False, when=_sees_all, tone="primary")
    def verify(self, request: HttpRequest) -> HttpResponse:
        require_whole_ledger(actor_of(request))
        key = signer().key
        try:
            with slow_request():
                findings, intact = verify_database(Trust([key])).findings(), True
        except Broken as broken:
            findings, intact = [str(broken), *getattr(broken, "__notes__", ())], False
        return self.page(request, "admin/verified.html", "Verification", findings=findings, intact=intact, key=key)
