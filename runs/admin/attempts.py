"""Attempts: what was proposed, and how it was judged."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django_filters import CharFilter

from approvals.errors import NotFound
from runs.admin.base import Pages
from runs.admin.diffs import highlighted
from runs.admin.routes import Route
from runs.admin.runs import run_crumbs, run_link
from runs.admin.text import duration, url_of
from runs.api.base import download
from runs.models import Attempt


@admin.register(Attempt)
class Attempts(Pages[Attempt]):
    project_lookup = "phase__run__project__name"
    empty = "Each try of a builder will be listed here."
    list_display = ("attempt", "outcome", "run", "phase", "model", "score", "tokens", "cost")
    filters = {"run": CharFilter("phase__run__id", label="Run")}
    fields = ("outcome", "run", "phase", "model", "agent", "backend", "tokens", "cost", "time_used")
    csv_fields = ("phase__run", "phase__key", "number", "candidate", "outcome", "model", "score", "tokens", "cost")
    detail_template = "admin/attempt.html"

    def rows(self, request: HttpRequest) -> QuerySet[Attempt]:
        return Attempt.objects.select_related("phase").defer("assessment")

    def above(self, row: Attempt | None) -> list[tuple[str, str]]:
        return run_crumbs(row.phase.run_id) if row else super().above(row)

    def attempt(self, attempt: Attempt) -> str:
        return str(attempt)

    def run(self, attempt: Attempt) -> str:
        return run_link(attempt.phase.run_id)

    def time_used(self, attempt: Attempt) -> str:
        return duration(attempt.seconds)

    def detail_context(self, request: HttpRequest, row: Attempt) -> dict[str, Any]:
        return {
            "assessment": row.assessment,
            "diff": row.diff and highlighted(row.diff.text),
            "diff_url": url_of(row, "diff"),
            "purged": row.diff and row.diff.purged,
            "calls": row.calls.select_related("reply").order_by("id"),
            "live": row.outcome == Attempt.Outcome.RUNNING,
        }

    @Route()
    def diff(self, request: HttpRequest, attempt: Attempt) -> HttpResponseBase:
        if not attempt.diff:
            raise NotFound("This attempt has no diff.")
        return download(f"attempt-{attempt.pk}.diff", "text/plain; charset=utf-8", [attempt.diff.data])
