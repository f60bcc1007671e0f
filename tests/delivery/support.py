"""Projects on the stand-ins, and killing a worker between an outside call and its record."""

import os
import signal
import traceback
from datetime import timedelta

from django import db
from django.utils import timezone

from runs.actions.projects import add_project
from runs.engine.recovery import recover_overdue
from runs.models import Instance, Issue, Run
from runs.specs.policy import Policy, Setup
from runs.work import mirrors
from tests.support.python import PYTHON
from tests.support.repos import TEST_COMMAND

QUICK = {"checks_appear_seconds": 0, "poll_seconds": 0.01}


def on_github(platform, server, model, github=(), **policy):
    setup = Setup.parse({"test_command": TEST_COMMAND, "python": PYTHON})
    policy = Policy.parse({"builder": model.name, "merge": "auto", "github": QUICK | dict(github)} | policy)
    return add_project(platform.admin, "calc", server.address, setup, policy, "GIT_TOKEN")


def delivered(run):
    return [f"{each.kind} {each.state}" for each in run.deliveries.order_by("id")]


def killed_after_each_call(work, *stand_ins):
    """Repeats the work in a process that is killed as each new write takes effect. Returns those calls."""
    seen, child = {}, None

    def kill(call):
        if call.method != "GET" and "upload-pack" not in call.path and (str(call), call.body) not in seen:
            seen[str(call), call.body] = str(call)
            os.killpg(child, signal.SIGKILL)

    for stand_in in stand_ins:
        stand_in.after = kill
    while True:
        db.connections.close_all()
        for mirror in mirrors._open.values():
            mirror.close()  # its reader must not be shared with the child
        child = os.fork() or _be_the_worker(work)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != -signal.SIGKILL:
            break
        for model in (Run, Instance, Issue):
            model.objects.exclude(lease_until=None).update(lease_until=timezone.now() - timedelta(seconds=1))
        recover_overdue()
    for stand_in in stand_ins:
        stand_in.after = lambda call: None
    assert status == 0
    return list(seen.values())


def _be_the_worker(work):
    try:
        os.setsid()
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
