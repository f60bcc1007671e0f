"""A labelled GitHub issue starts a run."""

import hashlib
import os

from approvals.errors import Forbidden
from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from runs.actions.submit import submit
from runs.delivery.github.client import address
from runs.delivery.github.webhook import is_signed, labelled_issue
from runs.models import Issue, Project, Run
from runs.specs.plans import Plan


def receive(project_name: str, body: bytes, signature: str) -> Run | None:
    """The run for this event, new or not; None for an event that is of no interest."""
    project = Project.objects.filter(name=project_name).select_related("current").first()
    rules = project.version.policy.github if project else None
    if not (project and rules and is_signed(body, signature, os.environ.get(rules.webhook_secret_env, "").strip())):
        # One answer for all of these, so that a stranger learns no project's name.
        raise Forbidden("The signature does not fit. Check the project's name, its github policy and the secret.")
    event = labelled_issue(body)
    if not event or event.label.lower() != rules.issue_label.lower():
        return None
    actor, digest = Actor("outside", f"github:{event.sender}"), hashlib.sha256(body).hexdigest()
    if event.repository.lower() != address(project.repo)[1].lower():
        raise Forbidden(f"This event is from {event.repository}, which is not the repository of {project.name}.")
    if event.sender.lower() not in {login.lower().lstrip("@") for login in rules.issue_users}:
        record("issue.refused", actor, project=project.name, issue=event.number)
        raise Forbidden(f"{event.sender} is not among the issue_users of {project.name}.")
    plan = Plan.parse({"goal": f"{event.title}\n\n{event.body or ''}".replace("\r\n", "\n")})
    with writing():
        issues = Issue.objects.select_related("run")
        live = issues.filter(run__project=project, number=event.number, run__state__in=Run.LIVE)
        if seen := issues.filter(digest=digest).first() or live.first():
            Issue.objects.get_or_create(digest=digest, defaults={"run": seen.run, "number": event.number})
            return seen.run
        run = submit(actor, project, plan, force=True)
        Issue.objects.create(run=run, number=event.number, digest=digest)
        record("issue.accepted", actor, run=run.id, project=project.name, issue=event.number)
    return run
