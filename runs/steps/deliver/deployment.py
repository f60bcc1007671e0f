"""Carrying a deployment through its steps. Each is recorded before it is taken, and can be taken again."""

import shutil
import time
from collections.abc import Callable
from typing import Any

from django.conf import settings
from pydantic import TypeAdapter

from runs.delivery.deploy.target import DeployError, NotStarted, Target, Version
from runs.delivery.errors import RepositoryError
from runs.delivery.rules import Deployment
from runs.effects import deliveries, deployments
from runs.models import Delivery, Run
from runs.state.leases import Lease, LeaseLost
from runs.state.outcomes import Done, Fail
from runs.work import mirrors
from sandbox.services import ServiceError
from sandbox.workspace import checkout

Step, State = Delivery.Step, Delivery.State
TROUBLE = (DeployError, ServiceError, RepositoryError, OSError)
# One failed check may be the network's fault.
FAILURES_IN_A_ROW = 2


def roll(lease: Lease[Run], deployment: Delivery) -> Done | Fail:
    """It holds the worker throughout: a watch that queued behind other work would leave an ill version serving."""
    while deployment.state == State.INTENDED:
        lease.activity = f"Version {deployment.target}: {deployment.get_step_display().lower()}"
        step = Step(deployment.step)
        act, following = _STEPS[step]
        try:
            act(lease, deployment)
        except NotStarted as error:
            deployment.detail = str(error)
            _go_on(lease, deployment, State.FAILED)
            break
        except TROUBLE as error:
            with lease.writing():
                turned = deployments.retreat(deployment, str(error))
            if not turned and deployment.step == step:
                return Fail(
                    "rollback_failed",
                    f"{deployment.detail}\nTaking it back failed too: {error}\nResume the run to try again.",
                )
            continue
        with lease.writing():
            deployment.refresh_from_db()
            if deployment.step == step:  # else a person has turned it round meanwhile
                _go_on(lease, deployment, following)
    return _finish(lease, deployment)


def _go_on(lease: Lease[Run], deployment: Delivery, following: Delivery.Step | Delivery.State) -> None:
    if isinstance(following, Step):
        deployments.take_step(deployment, following)
        return
    deployment.step = ""
    deliveries.conclude(lease, deployment, following, deployment.detail)
    if following == State.DONE and (old := deployment.replaces):
        deliveries.intend(lease, lease.row, Delivery.Kind.RETIRE, target=old.target, commit=old.commit)


def _finish(lease: Lease[Run], deployment: Delivery) -> Done | Fail:
    old = deployment.replaces
    if deployment.state == State.FAILED:
        serving = f"{old.commit[:10]} has the traffic." if old else "There was no earlier version to take the traffic."
        return Fail("deploy_failed", f"{deployment.commit[:10]} is not deployed. {deployment.detail}\n{serving}")
    detail = f"Deployed {deployment.commit[:10]} as {deployment.target}."
    if old and (removal := lease.row.deliveries.filter(kind=Delivery.Kind.RETIRE, state=State.INTENDED).last()):
        try:
            _remove(lease, old)
            deliveries.conclude(lease, removal, State.DONE)
        except TROUBLE as error:
            deliveries.conclude(lease, removal, State.FAILED, str(error))
            detail += f" The old version, {old.target}, has no traffic but could not be stopped: {removal.detail}"
    return Done(deployment.commit, detail)


def _open(deployment: Delivery) -> tuple[Target, Version]:
    """The commit's files are a cache like any other, and are made again where they are missing."""
    run = deployment.its_run
    folder = settings.HOME / "deployments" / str(run.project_id) / deployment.target
    if not folder.exists():
        draft = folder.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        checkout(mirrors.tree_of(run, mirrors.repository_of(run.project), deployment.commit), draft)
        draft.rename(folder)
    target: Target = TypeAdapter[Any](Deployment).validate_python(deployment.settings)
    return target, Version(deployment.target, run.project.name, deployment.commit, deployment.slot, folder)


def _start(lease: Lease[Run], deployment: Delivery) -> None:
    target, version = _open(deployment)
    target.start(version)


def _check(lease: Lease[Run], deployment: Delivery) -> None:
    target, version = _open(deployment)
    deadline = time.monotonic() + target.start_seconds
    while (problem := _problem(target, version)) and _pause(lease, deployment, target.check_seconds):
        if time.monotonic() > deadline:
            raise DeployError(f"It was not healthy within {target.start_seconds:g} s: {problem}.")


def _switch(lease: Lease[Run], deployment: Delivery) -> None:
    target, version = _open(deployment)
    # After a crash, the last check may be long past.
    if problem := _problem(target, version):
        raise DeployError(f"It fell ill before the switch: {problem}.")
    target.switch(version)


def _watch(lease: Lease[Run], deployment: Delivery) -> None:
    """After a crash the grace period starts again, as nobody was watching."""
    target, version = _open(deployment)
    deadline, failures = time.monotonic() + max(target.grace_seconds, target.drain_seconds), 0
    while _pause(lease, deployment, target.check_seconds):
        problem = _problem(target, version)
        failures = failures + 1 if problem else 0
        if failures >= FAILURES_IN_A_ROW:
            raise DeployError(f"It fell ill after the switch: {problem}.")
        if not problem and time.monotonic() > deadline:
            return


def _switch_back(lease: Lease[Run], deployment: Delivery) -> None:
    if deployment.replaces:
        target, version = _open(deployment.replaces)
        target.switch(version)
        time.sleep(target.drain_seconds)


def _remove(lease: Lease[Run], deployment: Delivery) -> None:
    target, version = _open(deployment)
    target.stop(version)
    shutil.rmtree(version.folder, ignore_errors=True)


def _problem(target: Target, version: Version) -> str | None:
    try:
        return target.problem(version)
    except ServiceError as error:
        return str(error).rstrip(".")


def _pause(lease: Lease[Run], deployment: Delivery, seconds: float) -> bool:
    """Whether the step is still wanted afterwards."""
    time.sleep(seconds)
    if lease.ended():
        raise LeaseLost
    return Delivery.objects.filter(pk=deployment.pk, step=deployment.step).exists()


_STEPS: dict[Delivery.Step, tuple[Callable[[Lease[Run], Delivery], None], Delivery.Step | Delivery.State]] = {
    Step.START: (_start, Step.CHECK),
    Step.CHECK: (_check, Step.SWITCH),
    Step.SWITCH: (_switch, Step.WATCH),
    Step.WATCH: (_watch, State.DONE),
    Step.SWITCH_BACK: (_switch_back, Step.REMOVE),
    Step.REMOVE: (_remove, State.FAILED),
}
