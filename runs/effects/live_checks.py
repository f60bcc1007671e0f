"""For `doctor`: read-only calls to the outside services that are configured. Each raises a sentence with the remedy."""

import os
from collections.abc import Callable, Iterator
from functools import partial

from runs.delivery.deploy.fly import FlyMachines
from runs.delivery.errors import RepositoryError
from runs.delivery.github.checks import checks_of
from runs.delivery.github.client import GitHub
from runs.delivery.repository import is_local
from runs.delivery.rules import GitHubRules
from runs.models import Project
from runs.text import count
from runs.work import mirrors
from sandbox.fly.client import App
from sandbox.services import ServiceError, required


def live_checks() -> Iterator[tuple[str, Callable[[], str]]]:
    for project in Project.objects.select_related("current").order_by("name"):
        policy = project.version.policy
        if not is_local(project.repo):
            yield f"remote {project}", partial(_remote, project)
        if policy.github:
            yield f"github {project}", partial(_github, project, policy.github)
        if isinstance(policy.deploy, FlyMachines):
            yield f"fly {project}", partial(_fly_app, policy.deploy.app)
    if os.environ.get("AUTOPLATFORM_FLY_IMAGE"):
        yield "fly", _fly


def _tip(project: Project) -> str:
    branch = project.version.setup.branch
    if tip := mirrors.repository_of(project).tip(branch):
        return tip
    raise RepositoryError(f"{project.repo} has no branch {branch}. Correct the project's branch.")


def _remote(project: Project) -> str:
    return f"{project.version.setup.branch} is at {_tip(project)[:10]}"


def _github(project: Project, rules: GitHubRules) -> str:
    github = GitHub(project.repo, project.token_env, rules.api_url)
    about = github.describe()
    if about.get({"merge": "allow_merge_commit"}.get(rules.merge_method, f"allow_{rules.merge_method}_merge")) is False:
        raise ServiceError(f"{github.repository} does not allow the merge_method {rules.merge_method}. Choose another.")
    if rules.issue_label:
        required(rules.webhook_secret_env, "the secret of the repository's webhook")
    next(github.pages("/pulls"), None)
    checks = checks_of(github, _tip(project))
    return f"{github.repository}: pull requests and {count(len(checks), 'check')} can be read; writing was not tried"


def _fly_app(name: str) -> str:
    return f"{name} has {count(len(list(App(name).machines())), 'machine')}; writing was not tried"


def _fly() -> str:
    app = App("")
    return f"the organisation {app.organisation} has {count(app.count_apps(), 'app')}; writing was not tried"
