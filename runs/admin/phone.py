"""The phone page: one conversation in which goals go in, and progress and requests come back."""

from collections import defaultdict
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from approvals.errors import Refusal
from approvals.ledger.models import Event
from approvals.models import ApprovalRequest
from approvals.roles import Role, may
from runs.actions.submit import submit
from runs.admin.approvals import DecisionForm, case_for, pending
from runs.admin.base import actor_of, within_reach
from runs.admin.starting import GoalForm
from runs.models import Run
from runs.narration import narrate

MOST_RUNS, MOST_EVENTS, MOST_MESSAGES = 6, 300, 10


def conversation(request: HttpRequest) -> HttpResponse:
    form = GoalForm(request.POST or None, actor=actor_of(request))
    if form.is_valid():
        try:
            submit(form.actor, form.chosen_project(), form.chosen_plan())
            return redirect("phone")
        except Refusal as refusal:
            form.add_error(None, str(refusal))
            return _page(request, refusal.status, composer=form)
    return _page(request, 400 if form.is_bound else 200, composer=form)


def sheet(request: HttpRequest, pk: int) -> HttpResponse:
    """The conversation, with a request open over it."""
    approval = within_reach(request, ApprovalRequest.objects.filter(pk=pk), "project").first()
    if approval is None:
        return _page(request, 404, problem="There is no such request that you can see.")
    form = DecisionForm(request.POST or None, actor=actor_of(request), row=approval)
    status = 400 if form.is_bound else 200
    if form.is_valid():
        try:
            form.carry_out(request)
            return redirect("phone")
        except Refusal as refusal:
            form.add_error(None, str(refusal))
            status = refusal.status
    return _page(request, status, **case_for(approval, form.actor) | {"form": form})


def _page(request: HttpRequest, status: int, **context: Any) -> HttpResponse:
    actor = actor_of(request)
    runs = within_reach(request, Run.objects.select_related("project").order_by("-id"), "project__name")
    latest, said = list(runs[:MOST_RUNS]), defaultdict(list)
    for event in Event.objects.filter(run__in=[run.id for run in latest]).order_by("-id")[:MOST_EVENTS]:
        if sentence := narrate(event):
            said[event.run].append(sentence)
    shared = {
        "threads": [(run, said[run.id][:MOST_MESSAGES][::-1]) for run in reversed(latest)],
        "waiting": pending(request)[0][::-1],
        "composer": GoalForm(actor=actor),
        "last_project": latest[0].project.name if latest else "",
        "submits": may(actor, Role.SUBMITTER),
    }
    return render(request, "phone/conversation.html", shared | context, status=status)


urlpatterns = [
    path("", admin.site.admin_view(conversation), name="phone"),
    path("requests/<int:pk>/", admin.site.admin_view(sheet), name="phone_sheet"),
]
