"""The goal that policy wants run after each merge."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from approvals.ledger.actors import SYSTEM
from runs.actions.submit import submit
from runs.models import Project, Run
from runs.specs.plans import Plan
from runs.work.workbench import Workbench

MOST_FILES = 20


def follow_up(bench: Workbench) -> None:
    """A run has one at most, and a follow-up has none, so there is no chain."""
    run, lease = bench.run, bench.lease
    assert lease
    project = Project.objects.select_related("current").get(pk=run.project_id)
    if run.follows_id or not (goal := project.version.policy.follow_up):
        return
    paths = [path for path, _, _ in bench.tree(run.head).differences(bench.tree(run.base))][:MOST_FILES]
    plan = Plan(goal=f'{goal}\n\nThis follows the merge of "{run.title}", which changed {", ".join(paths)}.')
    # The way the tests are run carries over; a budget that was raised for that run does not.
    overrides = {part: values for part, values in run.overrides.items() if part == "setup"}
    with lease.writing():
        if not Run.objects.filter(follows=run).exists():
            attended = run.attended_until and timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)
            submit(SYSTEM, project, plan, force=True, follows=run, overrides=overrides, attended_until=attended)
