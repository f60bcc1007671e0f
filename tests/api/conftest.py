import json
from functools import cache as remember

import pytest
from django.core.cache import cache
from drf_spectacular.generators import SchemaGenerator

from approvals.ledger.actors import SYSTEM, Actor
from approvals.models import Channel
from approvals.notifications.channels import save_channel
from approvals.requests import open_request
from approvals.tokens import issue_token
from approvals.users import add_user
from runs.models import Artifact, Delivery, ModelCall, Phase
from tests.support.platform import Platform
from tests.support.repos import FIX

PREFIX = "/api/v1/"


class Caller:
    """Calls the API with one user's token."""

    def __init__(self, client, actor):
        self.client, self.actor = client, actor
        self.token, self.secret = issue_token(actor.user, SYSTEM)

    def call(self, method, path, body=None, **headers):
        url = path if path.startswith(("/", "http")) else PREFIX + path
        data = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.secret}"} | headers
        return self.client.generic(method, url, data, headers.pop("kind", "application/json"), headers=headers)

    def get(self, path):
        answer = self.call("GET", path)
        assert answer.status_code == 200, answer.getvalue()
        return json.loads(answer.getvalue())

    def results(self, path, key="id"):
        return [row[key] for row in self.get(path)["results"]]

    def post(self, path, body=None, **headers):
        return self.call("POST", path, body, **headers)


class World:
    """A project and a caller for each role. No worker runs, so runs stay as they are put."""

    def __init__(self, client, platform, repo):
        self.client, self.platform, self.repo = client, platform, repo
        self.admin, self.approver, self.submitter, self.auditor = (
            Caller(client, getattr(platform, role)) for role in ("admin", "approver", "submitter", "auditor")
        )
        self.model = platform.model(FIX)
        self.project = self.add_project()

    def add_project(self):
        return self.platform.project(self.repo, self.model, merge="approval")

    def caller(self, name, role, projects=None):
        return Caller(self.client, Actor.of(add_user(name, role, SYSTEM, projects)))

    def rows(self, project=None, goal="Fix the total."):
        """A run with one row of each kind that hangs on it. Gives their ids, by resource."""
        project, text = project or self.project, Artifact.store("text")
        channel = Channel(name=f"c{Channel.objects.count()}", kind="apprise", secret_env="UNSET", project=project.name)
        save_channel(channel, SYSTEM)
        run = self.platform.submit(project, goal, force=True, phases=[{"key": "only", "goal": goal}])
        phase = Phase.objects.get(run=run)
        attempt = phase.attempts.create(number=1, model="scripted", backend="none", diff=text, output=text)
        place = {"project": project, "run": run, "phase": phase, "attempt": attempt}
        call = ModelCall.objects.create(**place, role="builder", prompt=text, max_tokens=1, reserved_tokens=1)
        delivery = Delivery.objects.create(run=run, kind="branch", target="x", commit="c" * 40)
        about = {"kind": "merge", "title": goal, "reasons": [], "facts": {}, "details": {}, "self_approval": False}
        request = open_request(**about, run=run.id, project=project.name, submitter=run.submitter, required=2)
        ended = run.phases.create(key="ended", state="failed", attempts_made=1, spec_values={"key": "e", "goal": goal})
        pattern = project.patterns.create(run=run, kind="fix", fingerprint=run.id, lesson=goal)
        capability = project.capabilities.create(run=run, kind="module", path=run.id, name="calc", summary=goal)
        return {
            "patterns": pattern.pk,
            "capabilities": capability.pk,
            "trajectories": ended.pk,
            "runs": run.id,
            "phases": phase.pk,
            "attempts": attempt.pk,
            "calls": call.pk,
            "deliveries": delivery.pk,
            "approvals": request.pk,
            "events": self.admin.results(f"events/?run={run.id}")[0],
            "projects": project.name,
            "policies": project.version.pk,
            "providers": self.model.name,
            "channels": channel.name,
            "notifications": channel.notifications.get().pk,
            "users": self.platform.auditor.name,
            "tokens": self.auditor.token.pk,
        }


@pytest.fixture(autouse=True)
def _fresh_throttles():
    cache.clear()


@pytest.fixture
def world(db, client, repo):
    platform = Platform()
    yield World(client, platform, repo)
    platform.close()


@pytest.fixture
def live(platform, client, repo):
    """The same, with real commits to the database, so that the engine can be driven."""
    return World(client, platform, repo)


@remember
def operations():
    """Every method and path of the API, from its own schema."""
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    return [(method.upper(), path.removeprefix(PREFIX)) for path, methods in paths.items() for method in methods]


def filled(path, ids):
    known = ids.get(path.split("/")[0], 1)
    return path.format(id=known, name=known)


def error(answer):
    return answer.status_code, answer.json()["error"]["code"]
