"""The whole engine in the test's own process: real database, git, sandbox and tests; a scripted model."""

import itertools

from approvals.ledger.actors import Actor
from approvals.ledger.models import Event
from approvals.models import ApprovalRequest
from approvals.users import add_user
from runs.actions.decide import decide
from runs.actions.projects import add_project
from runs.actions.providers import save_provider
from runs.actions.submit import submit
from runs.engine.foreground import drive
from runs.models import Attempt, Provider
from runs.specs.plans import Plan
from runs.specs.policy import Policy, Setup
from tests.support.model import ScriptedModel
from tests.support.python import PYTHON
from tests.support.repos import GOAL, TEST_COMMAND


class Platform:
    def __init__(self):
        self.models, self._numbers = [], itertools.count(1)
        self.admin, self.approver, self.submitter, self.auditor = (
            Actor.of(add_user(f"the-{role}", role, Actor.os_user()))
            for role in ("admin", "approver", "submitter", "auditor")
        )

    def close(self):
        for model in self.models:
            model.close()

    def model(self, *replies, **fields):
        """A scripted model that is also a provider, whose name is in `.name`."""
        model = ScriptedModel(*replies)
        self.models.append(model)
        model.name = f"model{next(self._numbers)}"
        save_provider(self.admin, Provider(**{"name": model.name, "base_url": model.url, "model": "scripted"} | fields))
        return model

    def project(self, repo, builder, setup=(), **policy):
        setup = Setup.parse({"test_command": TEST_COMMAND, "python": PYTHON} | dict(setup))
        policy = Policy.parse({"builder": builder.name, "merge": "auto", "max_attempts": 3} | policy)
        return add_project(self.admin, f"project{next(self._numbers)}", str(getattr(repo, "path", repo)), setup, policy)

    def submit(self, project, goal=GOAL, actor=None, force=False, **plan):
        return submit(actor or self.submitter, project, Plan.parse({"goal": goal, **plan}), force=force)

    def settle(self, run, on_tick=lambda: None):
        """The run once it has ended or waits for a person."""
        return drive(run.id, on_tick)

    def build(self, repo, builder, goal=GOAL, phases=(), setup=(), **policy):
        return self.settle(self.submit(self.project(repo, builder, setup, **policy), goal, phases=list(phases)))

    def pending(self, run):
        return ApprovalRequest.objects.get(run=run.id, state="pending")

    def decide(self, run, decision="approve", comment="", actor=None):
        """Decides the run's pending request, and settles the run again."""
        request = self.pending(run)
        decide(actor or self.approver, request.pk, decision, request.digest, comment)
        return self.settle(run)


def outcomes(run):
    return list(Attempt.objects.filter(phase__run=run).order_by("id").values_list("outcome", flat=True))


def events(run, kind=""):
    return list(Event.objects.filter(run=run.id, kind__startswith=kind).order_by("id"))
