"""Model calls: each prompt, its reply and its cost."""

import json
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django_filters import CharFilter

from runs.admin.base import Menu, Pages
from runs.admin.runs import run_link
from runs.admin.text import duration, money
from runs.models import ModelCall


@admin.register(ModelCall)
class Calls(Pages[ModelCall]):
    project_lookup = "run__project__name"  # by its own project, SQLite would sort all that project's calls
    menu = Menu("Audit", "forum")
    empty = "Each request to a model will be listed here, with its prompt, reply and cost."
    list_display = ("call", "state", "in_run", "model", "tokens", "spent", "created_at")
    filters = {"run": CharFilter("run__id", label="Run")}
    fields = (
        *("state", "in_run", "phase", "attempt", "role", "provider", "model", "prompt_tokens", "completion_tokens"),
        *("estimated", "cut_off", "spent", "time_used", "created_at"),
    )
    csv_fields = (
        *("project__name", "run", "phase__key", "key", "role", "provider", "model", "state", "prompt_tokens"),
        *("completion_tokens", "estimated", "priced", "cost", "seconds", "created_at"),
    )
    detail_template = "admin/call.html"

    def call(self, row: ModelCall) -> str:
        return f"{row.get_role_display()} call {row.key}"

    name_of = call

    @admin.display(description="Run")
    def in_run(self, call: ModelCall) -> str:
        return run_link(call.run_id)

    @admin.display(description="Cost")
    def spent(self, call: ModelCall) -> str:
        return money(call.cost if call.priced else None)

    def time_used(self, call: ModelCall) -> str:
        return duration(call.seconds)

    def detail_context(self, request: HttpRequest, row: ModelCall) -> dict[str, Any]:
        return {"prompt": [] if row.prompt.purged else json.loads(row.prompt.text)}
