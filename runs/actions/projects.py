"""Adding projects and changing their rules."""

import json
import socket
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Max, Model

from approvals.deciders import other_deciders
from approvals.errors import Conflict, Invalid
from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from approvals.models import ApprovalRequest
from approvals.requests import open_request
from approvals.roles import Role, person_of, require
from runs.delivery.github.client import is_github_address
from runs.delivery.repository import RepositoryError, default_branch, is_local, locate
from runs.learning import patterns, surveys
from runs.models import Artifact, PolicyVersion, Project, Provider
from runs.specs.policy import Difference, Policy, Setup, differences


def validate(row: Model) -> None:
    try:
        row.full_clean(exclude=["current"])
    except ValidationError as error:
        problems = error.message_dict.items()
        raise Invalid(
            " ".join(f"{name}: {messages[0]}".removeprefix("__all__: ") for name, messages in problems)
        ) from None


def add_project(actor: Actor, name: str, repo: str, setup: Setup, policy: Policy, token_env: str = "") -> Project:
    require(actor, Role.ADMIN, project=name)
    try:
        location = locate(repo)
    except RepositoryError as error:
        raise Invalid(f"repo: {error}") from None
    project = Project(
        name=name, repo=location, token_env=token_env, host=socket.gethostname() if is_local(location) else ""
    )
    validate(project)
    setup = _completed(project, setup, policy)
    with writing():
        validate(project)  # another request may have taken the name
        project.save()
        record("project.added", actor, project=name, repo=location)
        _adopt(_new_version(actor, project, setup, policy), actor)
    return project


def set_policy(actor: Actor, project: Project, setup: Setup, policy: Policy) -> PolicyVersion:
    """The new version is adopted at once, unless it weakens the old and someone else could approve that."""
    require(actor, Role.ADMIN, project=project.name)
    setup = _completed(project, setup, policy)
    with writing():
        project.refresh_from_db()
        changes = changes_between(project.version, setup, policy)
        if not changes:
            return project.version
        if pending := ApprovalRequest.objects.filter(project=project.name, kind="policy", state="pending").first():
            raise Conflict(f"Another change of this policy waits for a decision (request {pending.pk}).")
        version = _new_version(actor, project, setup, policy)
        weakened = [change for change in changes if change.weakens]
        if weakened and other_deciders(person_of(actor), project.name):
            _propose(actor, version, weakened)
        else:
            _adopt(version, actor, self_approved=bool(weakened))
    return version


def changes_between(old: PolicyVersion, setup: Setup, policy: Policy) -> list[Difference]:
    return [*differences(old.setup, setup), *differences(old.policy, policy)]


def settle_policy(request: ApprovalRequest, actor: Actor) -> None:
    version = PolicyVersion.objects.get(project__name=request.project, number=request.facts["policy_version"])
    if request.state == "approved" and request.facts["change"] == _content(version).digest:
        _adopt(version, actor)
    else:
        _set_state(version, PolicyVersion.State.DECLINED, actor)


def _completed(project: Project, setup: Setup, policy: Policy) -> Setup:
    """Checks what the schema cannot, and fills in the repository's own branch."""
    names = policy.provider_names()
    if unknown := names - set(Provider.objects.filter(name__in=names).values_list("name", flat=True)):
        raise Invalid(f"policy: there is no provider called {min(unknown)}.")
    if unknown := set(policy.approvers) - set(
        User.objects.filter(username__in=policy.approvers).values_list("username", flat=True)
    ):
        raise Invalid(f"policy.approvers: there is no user called {min(unknown)}.")
    if policy.github and not is_github_address(project.repo):
        raise Invalid(
            "policy.github: the project's repo must be a GitHub address, such as https://github.com/OWNER/NAME."
        )
    if "/" in setup.python and not Path(setup.python).is_absolute():
        raise Invalid("python: give an absolute path.")
    try:
        return setup.model_copy(update={"branch": setup.branch or default_branch(project.repo, project.token_env)})
    except RepositoryError as error:
        raise Invalid(f"repo: {error}") from None


def _new_version(actor: Actor, project: Project, setup: Setup, policy: Policy) -> PolicyVersion:
    return project.versions.create(
        number=project.versions.aggregate(last=Max("number", default=0))["last"] + 1,
        state=PolicyVersion.State.PROPOSED,
        previous=project.current,
        setup_values=setup.stored(),
        policy_values=policy.stored(),
        author=actor.name,
    )


def _content(version: PolicyVersion) -> Artifact:
    return Artifact.store(json.dumps({"setup": version.setup_values, "policy": version.policy_values}, sort_keys=True))


def _propose(actor: Actor, version: PolicyVersion, weakened: list[Difference]) -> None:
    """Decided as the policy in force has merges decided, as far as there are people for that."""
    project, rules, person = version.project, version.project.version.policy, person_of(actor)
    named = rules.approvers if other_deciders(person, project.name, rules.approvers) else []
    _set_state(version, PolicyVersion.State.PROPOSED, actor)
    open_request(
        kind="policy",
        run="",
        project=project.name,
        title=f"Weaken the policy of {project.name}",
        reasons=[f"{each.key} changes from {json.dumps(each.old)} to {json.dumps(each.new)}." for each in weakened],
        facts={
            "action": "set_policy",
            "target": project.name,
            "policy_version": version.number,
            "change": _content(version).digest,
        },
        details={},
        submitter=actor,
        self_approval=False,
        required=min(rules.approvals_required, len(other_deciders(person, project.name, named))),
        approvers=named,
        expires_in=timedelta(hours=rules.approval_hours),
    )


def _adopt(version: PolicyVersion, actor: Actor, **facts: Any) -> None:
    hidden_tests = version.policy.hidden_tests
    if version.previous and version.previous.policy.hidden_tests != hidden_tests:
        patterns.hide(version.project, hidden_tests)
        surveys.hide(version.project, hidden_tests)
    version.project.current = version
    version.project.save(update_fields=["current"])
    _set_state(version, PolicyVersion.State.ADOPTED, actor, **facts)


def _set_state(version: PolicyVersion, state: PolicyVersion.State, actor: Actor, **facts: Any) -> None:
    version.state = state
    version.save(update_fields=["state"])
    record(
        f"policy.{state}",
        actor,
        project=version.project.name,
        version=version.number,
        content=_content(version).digest,
        **facts,
    )
