"""Approval requests: all that a decision needs, on one page."""

from functools import cache
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponseBase

from approvals.deciders import check_decider, other_deciders
from approvals.errors import NotFound, Refusal
from approvals.ledger.actors import Actor
from approvals.models import ApprovalRequest, Decision
from approvals.roles import Role, may, person_of
from runs.actions.decide import decide
from runs.admin.base import Menu, Pages, actor_of, within_reach
from runs.admin.diffs import highlighted
from runs.admin.graph import Node, lay_out
from runs.admin.policies import changes_in
from runs.admin.routes import ANY_ROLE, Action, ActionForm, Route, Text
from runs.admin.runs import run_link
from runs.admin.text import url_of
from runs.api.base import download
from runs.models import Artifact, Attempt, PolicyVersion, Run

MOST_PENDING = 50
# What a comment does, for the kinds of request that can be sent back.
SENT_BACK = {
    "merge": "Request changes sends your comment to the builder.",
    "plan": "Request changes sends your comment to the planner.",
    "handover": "Approve lets the builder go on, with your comment as guidance.",
}


class DecisionForm(ActionForm):
    decision = forms.ChoiceField(choices=Decision.Choice.choices)
    # Of what the page showed, so that a decision holds for nothing else.
    digest = forms.CharField(widget=forms.HiddenInput)
    comment = Text(required=False)

    def prepare(self) -> None:
        self.initial = {"digest": self.row.digest}
        self.fields["comment"].help_text = SENT_BACK.get(self.row.kind, "")

    def carry_out(self, request: HttpRequest) -> ApprovalRequest:
        decided = decide(self.actor, self.row.pk, **self.cleaned_data)
        if decided.state == ApprovalRequest.State.PENDING:
            messages.success(request, f"Your approval is recorded. Request {decided.pk} needs {decided.required}.")
        else:
            messages.success(request, f"Request {decided.pk}: {decided.get_state_display().lower()}.")
        return decided


def pending(request: HttpRequest) -> tuple[list[ApprovalRequest], list[ApprovalRequest]]:
    """The newest open requests: those that the user can decide, and those that wait for others."""
    actor, others = actor_of(request), cache(other_deciders)
    person = person_of(actor)

    def is_mine(each: ApprovalRequest) -> bool:
        own = each.submitter_person == person and not each.self_approval
        return (
            may(actor, Role.APPROVER)
            and actor.name in (each.approvers or [actor.name])
            and not (own and others(person, each.project, tuple(each.approvers)))
        )

    rows = within_reach(request, ApprovalRequest.objects.filter(state="pending"), "project").defer("details")
    found = list(rows.exclude(decisions__person=person).order_by("-id")[:MOST_PENDING])
    return [each for each in found if is_mine(each)], [each for each in found if not is_mine(each)]


def case_for(approval: ApprovalRequest, actor: Actor) -> dict[str, Any]:
    """What the templates need to put a request before a person."""
    details = approval.details
    context = {
        "approval": approval,
        "run": Run.objects.select_related("project", "version").filter(pk=approval.run).first(),
        "decisions": list(approval.decisions.all()),
        "assessment": details.get("assessment"),
        "form": DecisionForm(actor=actor, row=approval),
        "can_send_back": approval.kind in ("merge", "plan"),
    }
    try:
        check_decider(approval, actor)
    except Refusal as refusal:
        context["obstacle"] = str(refusal)
    if diff := Artifact.objects.filter(pk=details.get("diff")).first():
        context |= {"diff": highlighted(diff.text), "diff_url": url_of(approval, "diff"), "purged": diff.purged}
    if phases := details.get("phases"):
        nodes = [Node(phase["key"], phase["depends_on"]) for phase in phases]
        context["graph"] = lay_out(nodes, details["estimate"]["critical_path"])
    if approval.kind == "policy":
        versions = PolicyVersion.objects.filter(project__name=approval.project)
        context["changes"] = changes_in(versions.get(number=approval.facts["policy_version"]))
    if approval.kind in ("handover", "budget"):
        attempts = Attempt.objects.filter(phase__run=approval.run, started_at__lt=approval.created_at)
        context["attempts"] = list(attempts.select_related("phase").order_by("-id")[:5])[::-1]
    return context


@admin.register(ApprovalRequest)
class Approvals(Pages[ApprovalRequest]):
    project_lookup = "project"
    menu = Menu("Work", "approval")
    heading = "Approvals"
    empty = "No request yet. One appears here when a run has a merge, a plan or a question for a person."
    list_display = ("title", "state", "project", "in_run", "asked_by", "created_at")
    list_filter = ("state",)
    csv_fields = (
        *("id", "kind", "state", "project", "run", "title", "submitter_name", "digest", "created_at", "settled_at"),
        *("decisions__actor_name", "decisions__decision", "decisions__self_approved", "decisions__comment"),
    )
    detail_template = "admin/approval.html"

    def rows(self, request: HttpRequest) -> Any:
        return ApprovalRequest.objects.defer("details")

    def name_of(self, row: ApprovalRequest) -> str:
        return f"Request {row.pk}"

    @admin.display(description="Run")
    def in_run(self, approval: ApprovalRequest) -> str:
        return run_link(approval.run)

    def asked_by(self, approval: ApprovalRequest) -> str:
        return approval.submitter_name

    def detail_context(self, request: HttpRequest, row: ApprovalRequest) -> dict[str, Any]:
        return case_for(row, actor_of(request)) | {"title": row.title}

    # Any role may try: the action checks, and puts a refusal on the ledger.
    @Action(roles=ANY_ROLE, form=DecisionForm, template="")
    def decide(self, request: HttpRequest, form: DecisionForm) -> Run | ApprovalRequest:
        decided = form.carry_out(request)
        return Run(pk=decided.run) if decided.run else decided

    @Route()
    def diff(self, request: HttpRequest, approval: ApprovalRequest) -> HttpResponseBase:
        if not (diff := Artifact.objects.filter(pk=approval.details.get("diff")).first()):
            raise NotFound("This request has no diff.")
        return download(f"request-{approval.pk}.diff", "text/plain; charset=utf-8", [diff.data])
