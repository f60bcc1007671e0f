"""Versions of a policy, each shown as a diff against the one before."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from approvals.models import ApprovalRequest
from runs.actions.projects import changes_between
from runs.admin.base import Menu, Pages
from runs.models import PolicyVersion
from runs.specs.policy import Difference, Policy, Setup, differences


def changes_in(version: PolicyVersion) -> list[Difference]:
    return changes_between(version.previous, version.setup, version.policy) if version.previous else []


def settings_of(version: PolicyVersion) -> list[tuple[str, list[str]]]:
    """The keys that are not at their defaults."""
    changes = [*differences(Setup(), version.setup), *differences(Policy(), version.policy)]
    return [(change.key, list(lines_of(change.new))) for change in changes]


def lines_of(value: Any, name: str = "") -> Iterator[str]:
    """A value as lines that can be compared one by one."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from lines_of(item, f"{name}{key}: ")
    elif isinstance(value, list):
        for item in value:
            yield from lines_of(item, name)
    elif value not in (None, ""):
        yield name + (str(value) if isinstance(value, str) else str(value).lower().removesuffix(".0"))


def compared(change: Difference) -> Iterator[tuple[str, str]]:
    """The lines of a key's old and new value, each with its kind: same, del or add."""
    old, new = (list(lines_of(value)) or ["(not set)"] for value in (change.old, change.new))
    for verb, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        yield from (("same" if verb == "equal" else "del", line) for line in old[old_start:old_end])
        yield from (("add", line) for line in new[new_start:new_end] if verb != "equal")


@admin.register(PolicyVersion)
class Policies(Pages[PolicyVersion]):
    project_lookup = "project__name"
    menu = Menu("Audit", "policy")
    heading = "Policy changes"
    empty = "Each change of a project's set-up or policy will be listed here."
    list_select_related = ("project", "previous")
    list_display = ("version", "state", "changed", "author", "created_at")
    list_filter = ("state",)
    fields = ("project", "state", "author", "created_at")
    csv_fields = ("project__name", "number", "state", "author", "created_at", "setup_values", "policy_values")
    detail_template = "admin/policy.html"

    def version(self, version: PolicyVersion) -> str:
        return str(version)

    def changed(self, version: PolicyVersion) -> list[str]:
        return [change.key for change in changes_in(version)]

    def detail_context(self, request: HttpRequest, row: PolicyVersion) -> dict[str, Any]:
        # By kind alone, or SQLite reads every request of the project.
        requests = ApprovalRequest.objects.filter(
            kind="policy", facts__target=row.project.name, facts__policy_version=row.number
        )
        return {"changes": changes_in(row), "settings": settings_of(row), "approval": requests.first()}
