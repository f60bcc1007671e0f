"""Outside work that belongs to no live run. The sweep does it on a side thread, under a lease like any other."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from approvals.ledger.append import writing
from runs.actions.instances import change
from runs.delivery import launcher
from runs.effects import pulls
from runs.models import Instance, Issue, Run, StopSwitch
from runs.state.leases import Lease, LeaseLost, Row
from sandbox.fly.backend import destroy_leaked
from sandbox.fly.client import App
from sandbox.services import ServiceError, Unavailable

log = logging.getLogger(__name__)
LAUNCH_TIME = timedelta(minutes=15)
POLL_SECONDS, RETRY_SECONDS = 2.0, 60.0


def run_errands() -> None:
    _work_through(Issue, _report)
    _work_through(Instance, _tend)


def sweep_sandboxes() -> None:
    try:
        destroy_leaked()
    except ServiceError as error:
        log.warning("Could not look for leaked Fly sandboxes. %s", error)


def _work_through(model: type[Row], work: Callable[[Lease[Row]], None]) -> None:
    now = timezone.now()
    due = model._default_manager.filter(due_at__lte=now).exclude(lease_until__gt=now)
    for pk in list(due.order_by("due_at").values_list("pk", flat=True)):
        with writing():
            until = _after(settings.LEASE_SECONDS)
            if StopSwitch.objects.exists() or not due.filter(pk=pk).update(
                lease_epoch=F("lease_epoch") + 1, lease_until=until
            ):
                continue
            lease = Lease(model._default_manager.get(pk=pk))
        with lease, suppress(LeaseLost):
            work(lease)


def _after(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


def _report(lease: Lease[Issue]) -> None:
    issue, again = lease.row, None
    try:
        if issue.run.state not in Run.LIVE:
            pulls.comment_on_issue(lease, issue.run, issue.number)
    except Unavailable as trouble:
        again = _after(trouble.wait or RETRY_SECONDS)
    except ServiceError as refusal:
        log.warning("No comment on issue %s. %s", issue, refusal)
    with lease.writing():
        due_at = Issue.objects.get(pk=issue.pk).due_at
        lease.release(again if due_at == issue.due_at else due_at)  # the run may have ended once more meanwhile


def _tend(lease: Lease[Instance]) -> None:
    instance, state = lease.row, lease.row.state
    problem, final, pause = None, False, POLL_SECONDS
    try:
        if state == Instance.State.LAUNCHING:
            problem = launcher.build(instance.app, instance.user, instance.hashes, instance.regions)
        else:
            App(instance.app).destroy()
    except ServiceError as error:
        problem, final = str(error), not isinstance(error, Unavailable)
        pause = max(error.wait, POLL_SECONDS) if isinstance(error, Unavailable) else RETRY_SECONDS
    with lease.writing():
        lease.release(_after(pause) if problem else None)
        instance.refresh_from_db()
        if instance.state != state:  # destroyed while it was being launched
            Instance.objects.filter(pk=instance.pk).update(due_at=timezone.now())
        elif not problem:
            ended = Instance.State.FAILED if instance.failure else Instance.State.DESTROYED
            change(instance, Instance.State.RUNNING if state == Instance.State.LAUNCHING else ended)
        elif state == Instance.State.LAUNCHING and (final or timezone.now() > instance.created_at + LAUNCH_TIME):
            change(instance, Instance.State.DESTROYING, failure=problem, due_at=timezone.now())
        else:
            Instance.objects.filter(pk=instance.pk).update(detail=problem)
