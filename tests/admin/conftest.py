from types import SimpleNamespace

import pytest
from django.contrib import admin
from django.test import Client

import runs.admin  # noqa: F401  (registers the pages)
from approvals.ledger.actors import SYSTEM
from approvals.ledger.checkpoints import checkpoint
from approvals.users import add_user
from runs.admin.text import url_of
from runs.models import Attempt, Instance, Run
from tests.api.conftest import World
from tests.support.platform import Platform
from tests.support.repos import FIX

ROLES = ("admin", "approver", "submitter", "auditor")


def signed_in(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def topics():
    """Every registered set of pages, so that those added later are tested too."""
    return list(admin.site._registry.values())


def text_of(answer, status=200):
    assert answer.status_code == status, answer.getvalue().decode()[-3000:]
    return answer.getvalue().decode()


def filled(form, **changes):
    """What a browser would send for a form as it stands."""
    values = {field.name: field.value() for field in form} | changes
    return {name: value for name, value in values.items() if value is not None and value is not False}


class Site:
    """A project, and a signed-in client for each role. No worker runs, so runs stay as they are put."""

    def __init__(self, platform, repo):
        self.platform, self.repo, self.world = platform, repo, World(Client(), platform, repo)
        self.project = self.world.project
        self.admin, self.approver, self.submitter, self.auditor = (
            signed_in(getattr(platform, role).user) for role in ROLES
        )

    def client(self, name, role, projects=None):
        return signed_in(add_user(name, role, SYSTEM, projects))

    def furnish(self, project=None, text="Fix the total."):
        """A run, and a row for every list. A new list needs its row here."""
        project = project or self.project
        run = Run.objects.get(pk=self.world.rows(project, text)["runs"])
        Run.objects.filter(pk=run.pk).update(detail=text, live_log=text, activity=text[:200], test_command=text)
        attempts = Attempt.objects.filter(phase__run=run)
        attempts.update(outcome="tests", summary=text, feedback=text, files=[text], error_class=text[:100])
        call = run.calls.get()
        call.prompt = call.reply = call.prompt.store(f'[{{"role": "user", "content": "{text}"}}]')
        call.save()
        Instance.objects.create(user="someone", app=f"app-{run.id}", regions=[])
        checkpoint()
        return run

    def addresses(self, pages):
        """The name, address and route of each page of a topic, for its newest row."""
        row = pages.get_queryset(SimpleNamespace(user=self.platform.admin.user)).order_by("pk").last()
        assert row, f"Add a row of {pages.model.__name__} in Site.furnish."
        return [
            (name, url_of(row if route.on_row else pages.model, name), route) for name, route in pages.routes().items()
        ]


@pytest.fixture
def site(db, repo):
    platform = Platform()
    yield Site(platform, repo)
    platform.close()


@pytest.fixture
def live(platform, repo):
    """The same, with real commits to the database, so that the engine can be driven."""
    return Site(platform, repo)


@pytest.fixture
def waiting(live):
    """A real run whose merge waits for approval."""
    return live.platform.build(live.repo, live.platform.model(FIX), merge="approval")
