"""What the platform has learned: patterns, capabilities and the replay buffer."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django_filters import CharFilter

from approvals.errors import Invalid
from approvals.roles import Role, visible_projects
from runs.actions.patterns import PatternChange, change_pattern
from runs.admin.base import Menu, Pages, actor_of, within_reach
from runs.admin.routes import Action, ActionForm, Route, Text
from runs.admin.text import badge, block, code
from runs.api.base import download
from runs.learning import buffer, capabilities, patterns
from runs.learning.lift import lifts
from runs.models import Capability, Pattern, Trajectory

ADMIN = (Role.ADMIN,)
ACTIVE, HELD = Pattern.State.ACTIVE, Pattern.State.HELD
MOST_LISTED = 20


class LessonForm(ActionForm):
    lesson = Text(help_text="What a builder is told. Secrets and the lines of hidden tests are taken out.")

    def prepare(self) -> None:
        self.initial = {"lesson": self.row.lesson}
        self.fields["lesson"].widget.attrs["rows"] = 10


def _switch(label: str, explain: str, when: Any, **change: bool) -> Any:
    @Action(label=label, roles=ADMIN, explain=explain, when=lambda pattern, actor: when(pattern))
    def switch(self: object, request: HttpRequest, form: ActionForm) -> Pattern:
        return change_pattern(form.actor, form.row, PatternChange.parse(change))

    return switch


@admin.register(Pattern)
class Patterns(Pages[Pattern]):
    project_lookup = "project__name"
    menu = Menu("Learning", "lightbulb")
    empty = (
        "No pattern yet. Each phase that ends leaves a lesson here, and so does a reviewer's comment on a rejection."
    )
    list_select_related = ("project", "run")
    list_display = ("situation", "kind", "state", "project", "seen", "uses", "win_rate", "created_at")
    list_filter = ("kind", "state")
    filters = {"search": CharFilter(label="Search", method=lambda rows, name, text: patterns.search(rows, text))}
    fields = (
        *("told", "kind", "state", "project", "promoted", "pinned", "situation", "subjects", "files", "words"),
        *("worded_by", "run", "seen", "uses", "win_rate"),
    )
    csv_fields = ("id", "project__name", "run", "kind", "state", "error_class", "lesson", "uses", "wins", "losses")
    list_template, detail_template = "admin/patterns.html", "admin/pattern.html"

    def situation(self, pattern: Pattern) -> str:
        error = f"{pattern.error_class}: {pattern.signature[:80]}".strip(": ")
        # Failed assertions all read alike; the place tells them apart.
        return " in ".join([error or " ".join(pattern.words[:8]) or "Any", *pattern.subjects[-1:]])

    @admin.display(description="What a builder is told")
    def told(self, pattern: Pattern) -> str:
        return block(pattern.lesson)

    def win_rate(self, pattern: Pattern) -> str:
        rate = pattern.win_rate
        return "" if rate is None else f"{rate:.0%} ({pattern.wins} of {pattern.wins + pattern.losses})"

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"lifts": lifts(visible_projects(request.user), request.GET.get("project", ""))}

    def detail_context(self, request: HttpRequest, row: Pattern) -> dict[str, Any]:
        # A promoted pattern is also used in projects that this user may not see.
        uses = within_reach(request, row.encounters.all(), "phase__run__project__name")
        return {
            "sources": row.sources.select_related("run", "phase").order_by("-id")[:MOST_LISTED],
            "uses": uses.select_related("phase__run").order_by("-id")[:MOST_LISTED],
        }

    @Action(label="Edit", submit="Save", roles=ADMIN, form=LessonForm)
    def edit(self, request: HttpRequest, form: LessonForm) -> Pattern:
        return change_pattern(form.actor, form.row, PatternChange.parse(form.cleaned_data))

    pin = _switch("Pin", "It will come first where it fits, and never retire.", lambda row: not row.pinned, pinned=True)
    unpin = _switch("Unpin", "It will compete with others again.", lambda row: row.pinned, pinned=False)
    promote = _switch(
        "Promote",
        "Builders in every project will be shown it, with the code that it quotes.",
        lambda row: not row.promoted,
        promoted=True,
    )
    demote = _switch("Demote", "Only its own project will be shown it.", lambda row: row.promoted, promoted=False)
    disable = _switch("Disable", "No builder will be shown it.", lambda row: row.state in (ACTIVE, HELD), enabled=False)
    enable = _switch("Enable", "Builders will be shown it.", lambda row: row.state not in (ACTIVE, HELD), enabled=True)


@admin.register(Capability)
class Capabilities(Pages[Capability]):
    project_lookup = "project__name"
    menu = Menu("Learning", "extension")
    empty = "No capability yet. A project's code is indexed with its first run, and again at each merge."
    list_select_related = ("project", "run")
    list_display = ("name", "kind", "state", "path", "summary", "project", "run")
    list_filter = ("kind", "state")
    filters = {"search": CharFilter(label="Search", method=lambda rows, name, text: capabilities.search(rows, text))}
    fields = ("kind", "state", "project", "path", "defined_as", "summary", "run", "updated_at")
    csv_fields = ("project__name", "kind", "state", "path", "name", "signature", "summary", "run")

    def defined_as(self, capability: Capability) -> str:
        return code(capability.signature)


@admin.register(Trajectory)
class Trajectories(Pages[Trajectory]):
    project_lookup = "run__project__name"
    menu = Menu("Learning", "route")
    heading = "Replay buffer"
    empty = "No trajectory yet. Each phase that ends becomes one."
    list_select_related = ("run__project", "accepted")
    list_display = ("goal", "result", "reward", "attempts_made", "tokens", "project", "run", "finished_at")
    filters = {name: each for name, each in buffer.Choice.base_filters.items() if name != "run"}
    fields = ("goal", "result", "reward", "project", "run", "key", "tokens", "cost", "finished_at")
    list_template, detail_template = "admin/trajectories.html", "admin/trajectory.html"

    def goal(self, trajectory: Trajectory) -> str:
        return trajectory.spec.goal.splitlines()[0][:100]

    @admin.display(description="Outcome")
    def result(self, trajectory: Trajectory) -> str:
        return badge(trajectory.outcome)

    def reward(self, trajectory: Trajectory) -> float:
        return trajectory.reward

    def project(self, trajectory: Trajectory) -> object:
        return trajectory.run.project

    def detail_context(self, request: HttpRequest, row: Trajectory) -> dict[str, Any]:
        return {"steps": list(zip(row.attempts.order_by("id"), buffer.whole(row)["steps"], strict=False))}

    def _chosen(self, request: HttpRequest) -> QuerySet[Trajectory]:
        rows, form = self._filtered(request)
        if form.errors:
            raise Invalid("A filter is not valid. Correct it in the list, and try again.")
        return rows

    @Route(on_row=False)
    def rates(self, request: HttpRequest) -> HttpResponseBase:
        """A page of its own, as it reads every row that is chosen."""
        found = {group.replace("_", " "): rates for group, rates in buffer.success_rates(self._chosen(request)).items()}
        return self.page(request, "admin/rates.html", "Success rates", rates=found)

    @Route(on_row=False)
    def export(self, request: HttpRequest) -> HttpResponseBase:
        form = "chat" if request.GET.get("form") == "chat" else "steps"
        lines = buffer.export(actor_of(request), self._chosen(request), form)
        return download("trajectories.jsonl", buffer.MEDIA_TYPE, lines)
