"""Driving one run from a terminal, with the same engine as the workers."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.utils import timezone

from runs.engine.advance import WORK, advance
from runs.engine.housekeeping import keep_house
from runs.engine.recovery import recover_overdue
from runs.learning.hooks import harmless, index_for
from runs.models import Run, StopSwitch, WorkerHost
from runs.state.leases import claimable
from runs.threads import closing

THREADS = 4
TICK_SECONDS = 0.1


def attendance() -> datetime:
    """A value for `Run.attended_until`. If the terminal dies, it runs out and the workers take over."""
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def reclaim(run_id: str) -> None:
    """Before waking a run that a terminal began: its provider may be known to this terminal's environment alone."""
    Run.objects.filter(pk=run_id, attended_until__isnull=False).update(attended_until=attendance())


def let_go(run_id: str) -> None:
    Run.objects.filter(pk=run_id, attended_until__gt=timezone.now()).update(attended_until=timezone.now())


def drive(run_id: str, on_tick: Callable[[], None]) -> Run:
    """Until the run ends, waits for a person, or is stopped. A server's run is left to its workers while any lives."""
    rows = Run.objects.filter(pk=run_id)
    working: dict[tuple[str, Any], Future[Any]] = {}
    renewed = time.monotonic()
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            while True:
                state, attended_until = rows.values_list("state", "attended_until").get()
                if not working and (state not in Run.ACTIVE or StopSwitch.objects.exists()):
                    break
                if time.monotonic() - renewed > settings.LEASE_SECONDS / 5:
                    renewed = time.monotonic()
                    reclaim(run_id)
                    recover_overdue()
                if attended_until or not WorkerHost.alive().exists():
                    for unit in _due(run_id) - working.keys():
                        working[unit] = pool.submit(closing, partial(advance, unit[0], attended=True), unit[1])
                on_tick()
                index_for(TICK_SECONDS, run_id)  # a terminal has no sweep
                _wait(working)
        finally:
            let_go(run_id)
    on_tick()
    with harmless("drop unused caches"):
        keep_house()
    return rows.select_related("project", "version").get()


def _due(run_id: str) -> set[tuple[str, Any]]:
    return {
        (kind, pk)
        for kind, (model, _) in WORK.items()
        for pk in claimable(model, attended=True)
        .filter(**{f"{model.RUN_LOOKUP}pk": run_id})
        .values_list("pk", flat=True)
    }


def _wait(working: dict[tuple[str, Any], Future[Any]]) -> None:
    if not working:
        time.sleep(TICK_SECONDS)
    wait(working.values(), TICK_SECONDS, FIRST_COMPLETED)
    for unit in [unit for unit, future in working.items() if future.done()]:
        working.pop(unit).result()
