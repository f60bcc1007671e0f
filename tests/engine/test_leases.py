import shutil
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django_q.models import OrmQ
from hypothesis import HealthCheck, given
from hypothesis import settings as examples
from hypothesis import strategies as st

from approvals.errors import Conflict
from runs import tasks
from runs.actions.control import cancel, pause, resume
from runs.engine.recovery import MOST_CRASHES, recover_overdue
from runs.engine.sweep import resend
from runs.models import Run
from runs.state.leases import Lease, LeaseLost
from runs.state.transitions import move
from tests.support.platform import events
from tests.support.repos import FIX, FIXED


@pytest.fixture
def run(platform, repo):
    return platform.submit(platform.project(repo, platform.model(FIX)))


def lose_worker(run):
    Run.objects.filter(pk=run.pk).update(lease_until=timezone.now() - timedelta(seconds=1))
    recover_overdue()


def test_only_one_worker_holds_a_row_and_a_replaced_one_cannot_write(run):
    first = Lease.claim(Run, run.pk)
    assert first and not Lease.claim(Run, run.pk)
    lose_worker(run)
    assert Lease.claim(Run, run.pk)
    with pytest.raises(LeaseLost), first.writing():
        pytest.fail("a stale epoch got a transaction")


def test_doubled_and_late_messages_are_harmless(platform, repo, run):
    for _ in range(3):
        tasks.advance("run", run.pk)
        tasks.advance("phase", run.phases.get().pk)
    assert (repo.git("rev-list", "--count", "main"), len(platform.models[0].prompts)) == ("2", 1)


def test_the_sweep_sends_a_lost_message_again_but_only_once(run):
    OrmQ.objects.all().delete()
    resend()
    resend()
    assert OrmQ.objects.count() == 1


def test_state_event_and_message_stand_or_fall_together(run):
    before = (len(events(run)), OrmQ.objects.count())
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        move(run, "started", state="running", due_at=timezone.now())
        1 / 0  # noqa: B018
    assert (Run.objects.get().state, len(events(run)), OrmQ.objects.count()) == ("queued", *before)


def test_a_run_cannot_succeed_without_having_run(run):
    with pytest.raises(Conflict):
        move(run, "succeeded", state="succeeded")


def test_work_that_keeps_losing_its_worker_ends_as_failed(run):
    for _ in range(MOST_CRASHES):
        assert Lease.claim(Run, run.pk)
        lose_worker(run)
    assert Run.objects.values_list("state", "reason").get() == ("failed", "crashed")


def test_a_host_without_the_mirror_continues_from_the_database(platform, repo):
    run = platform.build(repo, platform.model(FIX), merge="approval")
    shutil.rmtree(settings.HOME / "mirrors")
    assert platform.decide(run).state == "succeeded" and repo.read("calc.py") == FIXED


@examples(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["cancel", "pause", "resume", "claim", "crash"]), max_size=12))
def test_whatever_happens_the_ledger_agrees_and_no_live_run_is_forgotten(platform, run, happenings):
    run = platform.submit(run.project, force=True)
    for name in happenings:
        try:
            if name == "claim":
                Lease.claim(Run, run.pk)
            elif name == "crash" and Run.objects.get(pk=run.pk).lease_until:
                lose_worker(run)
            elif name != "crash":
                {"cancel": cancel, "pause": pause, "resume": resume}[name](platform.admin, run.id)
        except Conflict:
            continue
    run.refresh_from_db()
    assert [event.data["state"] for event in events(run, "run.") if "state" in event.data][-1] == run.state
    assert (run.due_at is not None) == (run.state in Run.ACTIVE)
    assert run.lease_until is None or run.state in Run.ACTIVE
