import json
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from approvals import commands
from approvals.models import ApprovalRequest
from approvals.roles import require
from approvals.tokens import terminal_actor
from runs.management.reports import assessment_lines, find_request, outcome_lines, pending_request, run_as_json
from runs.models import Artifact, Attempt, Run

REQUEST_FIELDS = ("id", "kind", "state", "run", "project", "title", "reasons", "facts", "digest", "details")


class Command(commands.Command):
    help = "Show a run with its attempts, or a request with all that a decision needs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", help="a run, or a request's number")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, id: str, **options: Any) -> None:
        actor = terminal_actor()
        if run := Run.objects.filter(pk=id).first():
            require(actor, project=run.project.name)
            data, lines = run_as_json(run), _run_lines(run)
        else:
            request = find_request(actor, id)
            data, lines = {name: getattr(request, name) for name in REQUEST_FIELDS}, _request_lines(request)
        if options["json"]:
            self.stdout.write(json.dumps(data, indent=2))
        else:
            self.say("\n".join(lines))


def _run_lines(run: Run) -> Iterator[str]:
    yield f"{run} of {run.project.name}, from {run.submitter_name}, {run.created_at:%Y-%m-%d %H:%M} UTC"
    yield f"Goal: {run.goal}\n"
    attempts = Attempt.objects.filter(phase__run=run).select_related("phase").defer("assessment")
    for attempt in attempts.order_by("phase", "id"):
        outcome = attempt.get_outcome_display()
        yield f"{attempt.phase.key}: {attempt}, {attempt.model}, {attempt.tokens:,} tokens: {outcome}"
        yield from (f"    {line}" for line in attempt.feedback.splitlines())
    if run.assessment and not pending_request(run.id):
        yield from ("", *assessment_lines(run.assessment))
    yield from ("", *outcome_lines(run))


def _request_lines(request: ApprovalRequest) -> Iterator[str]:
    details = request.details
    yield f"Request {request.pk} ({request.state}) in {request.project}, from {request.submitter_name}: {request.title}"
    yield f"Digest: {request.digest}"
    yield from (f"Why: {reason}" for reason in request.reasons)
    if run := Run.objects.filter(pk=request.run).first():
        yield f"Goal of run {run.id}: {run.goal}"
    for phase in details.get("phases", ()):
        extras = {name: value for name, value in phase.items() if value and name not in ("key", "goal")}
        yield f"Phase {phase['key']}: {phase['goal']}" + (f"\n    {json.dumps(extras)}" if extras else "")
    if estimate := details.get("estimate"):
        yield "Estimate: " + ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in estimate.items() if value)
    if assessment := details.get("assessment"):
        yield from assessment_lines(assessment)
    if diff := details.get("diff"):
        yield "\n" + Artifact.objects.get(pk=diff).text.replace("\r\n", "\n")
