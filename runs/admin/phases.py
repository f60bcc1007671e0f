"""The phases of a plan."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django_filters import CharFilter

from runs.admin.base import Pages
from runs.admin.runs import run_crumbs
from runs.admin.text import code, duration
from runs.models import Phase


@admin.register(Phase)
class Phases(Pages[Phase]):
    project_lookup = "run__project__name"
    empty = "A run gets its phases once it has passed preflight."
    list_select_related = ("run",)
    list_display = ("key", "state", "run", "wave", "attempts_made", "tokens", "cost")
    list_filter = ("state",)
    filters = {"run": CharFilter("run__id", label="Run")}
    fields = ("run", "state", "reason", "wave", "depends_on", "result", "tokens", "cost", "time_used")
    csv_fields = ("run", "key", "state", "reason", "wave", "attempts_made", "tokens", "cost", "seconds", "commit")
    detail_template = "admin/phase.html"

    def above(self, row: Phase | None) -> list[tuple[str, str]]:
        return run_crumbs(row.run_id) if row else super().above(row)

    def depends_on(self, phase: Phase) -> list[Phase]:
        return list(phase.needs.order_by("id"))

    def result(self, phase: Phase) -> str:
        return code(phase.commit)

    def time_used(self, phase: Phase) -> str:
        return duration(phase.seconds)

    def detail_context(self, request: HttpRequest, row: Phase) -> dict[str, Any]:
        return {
            "attempts": row.attempts.order_by("id"),
            "at_work": [row] if row.activity or row.live_log else [],
            "live": row.run.state in row.run.LIVE and not row.finished_at,
        }
