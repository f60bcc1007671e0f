"""Runs: starting, following and steering them."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.html import format_html
from django_filters import CharFilter

from approvals.errors import Conflict, NotFound
from approvals.ledger.actors import Actor
from approvals.ledger.checkpoints import checkpoint
from approvals.ledger.models import Event
from approvals.roles import Role, may
from runs.actions import control, repeat
from runs.actions.preview import preview
from runs.actions.submit import submit
from runs.admin.base import Menu, Pages, actor_of
from runs.admin.diffs import highlighted
from runs.admin.progress import has_changes, progress_of, whole_diff
from runs.admin.routes import Action, ActionForm, Route
from runs.admin.starting import ResumeForm, RunForm, StopForm
from runs.admin.text import NOTHING, code, duration, link, url_of, visible
from runs.api.access import slow_request
from runs.api.base import download
from runs.evidence.commits import with_commit
from runs.evidence.gathering import export_bundle
from runs.models import Attempt, Delivery, Run, StopSwitch
from runs.state.transitions import note

SUBMITTERS, AUDITORS, ADMINS = (Role.SUBMITTER,), (Role.AUDITOR,), (Role.ADMIN,)


def run_link(run_id: str) -> str:
    return format_html('<a href="{}">{}</a>', url_of(Run, pk=run_id), code(run_id)) if run_id else NOTHING


def run_crumbs(run_id: str) -> list[tuple[str, str]]:
    return [(url_of(Run, "changelist"), "Runs"), (url_of(Run, pk=run_id), f"Run {run_id}")]


def _steers(run: Run, actor: Actor) -> bool:
    return may(actor, Role.ADMIN) or run.submitter == actor


def _can_resume(run: Run, actor: Actor) -> bool:
    held = run.state == Run.State.WAITING and not run.reason.endswith("_approval")
    return (held or run.state == Run.State.FAILED) and _steers(run, actor)


def _was_merged(run: Run, actor: Actor) -> bool:
    return run.deliveries.filter(kind=Delivery.Kind.MERGE, state=Delivery.State.DONE).exists()


@admin.register(Run)
class Runs(Pages[Run]):
    project_lookup = "project__name"
    menu = Menu("Work", "play_circle")
    empty = "No run yet. Start one with a goal, or run `autoplatform demo` to see some."
    list_select_related = ("project",)
    list_display = ("what", "state", "project", "submitter_name", "tokens", "cost", "created_at")
    list_filter = ("state",)
    filters = {
        "commit": CharFilter(label="Commit", method=lambda runs, _, commit: with_commit(runs, commit)),
        "goal": CharFilter(label="Goal has", lookup_expr="icontains"),
    }
    fields = ("project", "policy_version", "submitter_name", "tested_by", "base_commit", "result", "score", "time_used")
    csv_fields = (
        *("id", "project__name", "goal", "state", "reason", "submitter_name", "base", "commit", "score", "tokens"),
        *("cost", "seconds", "created_at", "finished_at"),
    )
    detail_template = "admin/run.html"

    @admin.display(description="Goal")
    def what(self, run: Run) -> str:
        return format_html("{}<small>{}</small>", visible(run.title), run.id)

    @admin.display(description="Policy")
    def policy_version(self, run: Run) -> str:
        return link(url_of(run.version), f"Version {run.version.number}")

    def tested_by(self, run: Run) -> str:
        return code(run.test_command)

    def base_commit(self, run: Run) -> str:
        return code(run.base[:10])

    def result(self, run: Run) -> str:
        return code(run.commit)

    def time_used(self, run: Run) -> str:
        return duration(run.seconds_used)

    def detail_context(self, request: HttpRequest, row: Run) -> dict[str, Any]:
        context = {"title": row.title, "run": row, "live": row.state in Run.LIVE}
        return progress_of(row) | context | {"reads_ledger": may(actor_of(request), Role.AUDITOR)}

    @Action(
        label="Start a run", roles=SUBMITTERS, on_row=False, form=RunForm, template="admin/start.html", tone="primary"
    )
    def add(self, request: HttpRequest, form: RunForm) -> Run | HttpResponse:
        project, plan = form.chosen_project(), form.chosen_plan()
        if "dry_run" not in request.POST:
            return submit(form.actor, project, plan, force=form.cleaned_data["force"])
        with slow_request():
            context = {"form": form, "preview": preview(form.actor, project, plan)}
        return self.page(request, "admin/start.html", "Start a run", action=self.routes()["add"], **context)  # type: ignore[arg-type]

    @Route(label="Changes", when=lambda run, actor: has_changes(run))
    def changes(self, request: HttpRequest, run: Run) -> HttpResponseBase:
        if not has_changes(run):
            raise NotFound(f"{run} has changed nothing so far.")
        if "raw" in request.GET:
            return download(f"run-{run.id}.diff", "text/plain; charset=utf-8", [whole_diff(run).encode()])
        return self.page(request, "admin/changes.html", run.title, run, diff=highlighted(whole_diff(run)))

    @Action(
        label="Pause",
        roles=SUBMITTERS,
        when=lambda run, actor: run.state in Run.ACTIVE and _steers(run, actor),
        explain="Attempts under way are finished. No new one starts until you resume.",
    )
    def pause(self, request: HttpRequest, form: ActionForm) -> Run:
        return control.pause(form.actor, form.row.id)

    @Action(label="Resume", roles=SUBMITTERS, form=ResumeForm, when=_can_resume, tone="primary")
    def resume(self, request: HttpRequest, form: ResumeForm) -> Run:
        return control.resume(form.actor, form.row.id, form.resumption())

    @Action(
        label="Cancel run",
        roles=SUBMITTERS,
        when=lambda run, actor: run.state in Run.LIVE and _steers(run, actor),
        explain="Its sandboxes are killed and its requests withdrawn. A cancelled run cannot be resumed.",
        tone="danger",
    )
    def cancel(self, request: HttpRequest, form: ActionForm) -> Run:
        return control.cancel(form.actor, form.row.id)

    @Action(
        label="Revert",
        roles=SUBMITTERS,
        when=_was_merged,
        explain="Starts a run that takes this change out again, with its own tests and approval.",
    )
    def revert(self, request: HttpRequest, form: ActionForm) -> Run:
        return repeat.revert(form.actor, form.row.id)

    @Action(
        label="Replay",
        roles=(*SUBMITTERS, *AUDITORS),
        when=lambda run, actor: run.commit and not run.purged,
        explain="Builds the result again from the recorded replies, and succeeds only with the same tree. "
        "It calls no model and delivers nothing.",
    )
    def replay(self, request: HttpRequest, form: ActionForm) -> Run:
        return repeat.replay(form.actor, form.row.id)

    @Route(label="Evidence", roles=AUDITORS)
    def evidence(self, request: HttpRequest, run: Run) -> HttpResponseBase:
        return download(f"run-{run.id}.json", "application/json", [export_bundle(actor_of(request), run).dump()])

    @Route(label="Report", roles=AUDITORS)
    def report(self, request: HttpRequest, run: Run) -> HttpResponse:
        note(run, "report.exported", actor_of(request))
        signed, context = checkpoint(), progress_of(run)
        try:
            context["diff"] = highlighted(whole_diff(run)) if has_changes(run) else None
        except Conflict as problem:
            context["no_diff"] = problem
        context |= {
            "attempts": Attempt.objects.filter(phase__run=run).select_related("phase").order_by("id"),
            "events": Event.objects.filter(run=run.id, id__lte=signed.size).order_by("id"),
            "facts": self.facts(run),
        }
        return self.page(request, "admin/report.html", run.title, run, run=run, checkpoint=signed, **context)

    @Action(
        label="Stop everything",
        roles=ADMINS,
        on_row=False,
        form=StopForm,
        when=lambda _, actor: not StopSwitch.objects.exists(),
        explain="Kills all work on every host now, and starts none until you say so. Runs keep their place.",
        tone="danger",
    )
    def stop(self, request: HttpRequest, form: StopForm) -> HttpResponse:
        control.stop_everything(form.actor, form.cleaned_data["reason"])
        return redirect("admin:index")

    @Action(label="Start work again", roles=ADMINS, on_row=False, when=lambda _, actor: StopSwitch.objects.exists())
    def start(self, request: HttpRequest, form: ActionForm) -> HttpResponse:
        control.start_everything(form.actor)
        messages.success(request, "Work has started again.")
        return redirect("admin:index")
