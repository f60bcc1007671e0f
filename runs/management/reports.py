"""Runs and requests as a terminal shows them."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from approvals.errors import Conflict, NotFound
from approvals.ledger.actors import Actor
from approvals.models import ApprovalRequest
from approvals.roles import require
from runs.models import Attempt, Run, StopSwitch
from runs.text import count
from runs.work.assessment import Assessment


def find_request(actor: Actor, name: str) -> ApprovalRequest:
    """By its number, or by the id of the run that waits for it."""
    if Run.objects.filter(pk=name).exists():
        if (request := pending_request(name)) is None:
            raise Conflict(f"Run {name} waits for no decision.")
    elif not (request := ApprovalRequest.objects.filter(pk=name).first() if name.isdecimal() else None):
        raise NotFound(f"There is no request or run {name}. `autoplatform list` shows them.")
    require(actor, project=request.project)
    return request


def pending_request(run_id: str) -> ApprovalRequest | None:
    return ApprovalRequest.objects.filter(run=run_id, state="pending").first()


def run_as_json(run: Run) -> dict[str, Any]:
    request, delivery = pending_request(run.id), run.deliveries.filter(state="done").first()
    return {
        **{
            name: getattr(run, name)
            for name in ("id", "state", "reason", "detail", "goal", "targets", "tokens", "score")
        },
        "project": run.project.name,
        "cost": f"{run.cost:f}",
        "commit": run.commit or None,
        "branch": delivery.target if delivery else None,
        "approval": request.pk if request else None,
        "attempts": Attempt.objects.filter(phase__run=run, chosen=True).count(),
        "phases": list(run.phases.order_by("id").values("key", "state", "reason", "tokens")),
    }


def outcome_lines(run: Run) -> Iterator[str]:
    spent = f"{count(run.tokens, 'token')}{f', ${run.cost:.4f}' if run.cost else ''}, {run.seconds_used:.1f} s"
    state = f"is {run.state}" if run.state in Run.LIVE else run.state
    yield f"{run} {state}{f' ({run.reason})' if run.reason else ''}: {spent}."
    if run.detail:
        yield run.detail
    if request := pending_request(run.id):
        yield f"Read it:   {program()} show {request.pk}"
        yield f"Decide it: {program()} approve {request.pk}   (or reject {request.pk})"
    elif run.reason == "preflight_failed":
        yield f"Start again with other options, or mend the cause and carry on: {program()} resume {run.id}"
    elif run.state in (Run.State.FAILED, Run.State.WAITING):
        yield f"Carry on:  {program()} resume {run.id} [--guidance TEXT]"
    elif run.state in Run.ACTIVE and (switch := StopSwitch.objects.first()):
        yield f"All work is stopped, by {switch.actor_name}. `{program()} stop --lift` starts it again."
    elif run.state == Run.State.SUCCEEDED:
        kinds = set(run.deliveries.filter(state="done").values_list("kind", flat=True))
        if "branch" in kinds and "merge" not in kinds:  # a pull request has both
            yield from _branch_lines(run.project.repo, run.branch)


def _branch_lines(repo: str, branch: str) -> Iterator[str]:
    if Path(repo, ".git").exists():
        git = "git" if Path(repo) == Path.cwd() else f"git -C {shlex.quote(repo)}"
        yield f"Read it:   {git} show {branch}"
        yield f"Take it:   {git} merge {branch}"
    else:
        yield f"Read it:   git fetch {shlex.quote(repo)} {branch} && git show FETCH_HEAD"
        yield "Take it:   git merge FETCH_HEAD"


def program() -> str:
    """How to call this program from the folder that the user is in."""
    script = Path(sys.executable).with_name("autoplatform")
    if shutil.which("autoplatform") == str(script) or not script.exists():
        return "autoplatform"
    return shlex.quote(
        os.path.relpath(script) if script.is_relative_to(Path.cwd()) and script.parent != Path.cwd() else str(script)
    )


def assessment_lines(stored: dict[str, Any]) -> Iterator[str]:
    assessment = Assessment.model_validate(stored)
    evidence = assessment.evidence
    strength = ", by exit code alone" if evidence.weak else ""
    yield f"Evidence: {evidence.verdict}{strength}."
    yield f"  passing: {assessment.passed_before} before, {assessment.passed_after} after"
    lists = ("fixed", "added", "broken", "still_failing", "old_failures", "flaky")
    for name in lists:
        if tests := getattr(evidence, name):
            yield f"  {name.replace('_', ' ')} ({len(tests)}): {', '.join(tests[:10])}"
    yield f"Score: {assessment.score.total:g}/10. Risk: {assessment.risk.level}."
    yield from (f"  {line}" for line in (*assessment.score.losses, *assessment.score.remarks, *assessment.risk.reasons))
    for opinion in assessment.opinions:
        yield f"Auditor {opinion.auditor}: {opinion.problem or count(len(opinion.findings), 'finding')}"
        yield from (f"  {finding}" for finding in opinion.findings)
