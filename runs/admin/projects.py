"""Projects, and the form for their set-up and policy."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from approvals.deciders import other_deciders
from approvals.errors import Conflict, Invalid
from approvals.roles import Role, may
from runs.actions.projects import add_project, changes_between, set_policy
from runs.admin.base import Menu, Pages, actor_of
from runs.admin.policies import settings_of
from runs.admin.routes import Action
from runs.admin.schema_forms import Entry, SchemaForm
from runs.admin.text import code
from runs.coding.agents.presets import PRESETS
from runs.models import PolicyVersion, Project, Provider
from runs.specs.policy import Policy, Setup, about

RECENT_VERSIONS = 10


class PolicyForm(SchemaForm):
    # The version that was edited, so that nobody undoes a colleague's change unawares.
    version = forms.IntegerField(widget=forms.HiddenInput, required=False)

    def prepare(self) -> None:
        self.providers = list(Provider.objects.order_by("name").values_list("name", flat=True))
        current = self.row.version if self.row else PolicyVersion(setup_values={}, policy_values={})
        self.initial["version"] = current.number
        self.setup_entries = self.add_schema(Setup, current.setup_values)
        self.policy_entries = self.add_schema(Policy, current.policy_values)

    def choices_for(self, name: str) -> Sequence[str] | None:
        if name in ("builder", "planner", "auditors", "reflector"):
            return self.providers
        if name == "approvers":
            return other_deciders("", self.row.name if self.row else "")
        return list(PRESETS) if name == "agent" else None

    def sections(self) -> list[tuple[str, list[Entry]]]:
        sections = defaultdict(list, {"Set-up": self.setup_entries})
        for entry in self.policy_entries:
            sections[about(Policy, entry.key).section].append(entry)
        return list(sections.items())

    def clean(self) -> None:
        self.cleaned_data["setup"] = self.read_schema(Setup, self.setup_entries)
        self.cleaned_data["policy"] = self.read_schema(Policy, self.policy_entries)


class ProjectForm(PolicyForm):
    def prepare(self) -> None:
        self.fields |= forms.fields_for_model(Project)
        self.leading = [self[name] for name in ("name", "repo", "token_env")]
        super().prepare()


@admin.register(Project)
class Projects(Pages[Project]):
    project_lookup = "name"
    menu = Menu("Work", "folder")
    empty = "No project yet. An admin adds one with a repository's path or URL; all else has a default."
    list_select_related = ("current",)
    list_display = ("name", "repo", "branch", "merges")
    fields = ("repo", "branch", "merges", "host", "token_env", "created_at")
    detail_template = "admin/project.html"

    def branch(self, project: Project) -> str:
        return code(project.version.setup_values["branch"])

    def merges(self, project: Project) -> str:
        words = {"approval": "After approval", "auto": "By itself, if low in risk", "never": "Never"}
        return words[project.version.policy_values["merge"]]

    def detail_context(self, request: HttpRequest, row: Project) -> dict[str, Any]:
        return {
            "settings": settings_of(row.version),
            "versions": row.versions.order_by("-number")[:RECENT_VERSIONS],
            "submits": may(actor_of(request), Role.SUBMITTER),
        }

    @Action(
        label="Add a project",
        roles=(Role.ADMIN,),
        on_row=False,
        form=ProjectForm,
        template="admin/policy_form.html",
        explain="A name and a repository are enough. By default, a person approves every merge.",
        tone="primary",
    )
    def add(self, request: HttpRequest, form: ProjectForm) -> Project:
        given = form.cleaned_data
        return add_project(form.actor, *(given[name] for name in ("name", "repo", "setup", "policy", "token_env")))

    @Action(
        label="Edit policy",
        submit="Save",
        roles=(Role.ADMIN,),
        form=PolicyForm,
        template="admin/policy_form.html",
        explain="Runs under way keep their version. A change that weakens the policy waits for a second person.",
    )
    def edit(self, request: HttpRequest, form: PolicyForm) -> PolicyVersion | HttpResponse:
        project, setup, policy = form.row, form.cleaned_data["setup"], form.cleaned_data["policy"]
        if form.cleaned_data["version"] != project.version.number:
            raise Conflict(f"{project.version.author} has changed the policy meanwhile. Open the form again.")
        if not (changes := changes_between(project.version, setup, policy)):
            raise Invalid("Nothing has been changed.")
        if "preview" in request.POST:
            context = {"form": form, "action": self.routes()["edit"], "changes": changes}
            return self.page(request, "admin/policy_form.html", "Edit policy", project, **context)  # type: ignore[arg-type]
        return set_policy(form.actor, project, setup, policy)
