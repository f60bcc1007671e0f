"""Whether any command slows down as the history grows: 1,000 runs against 100,000, with ten events to a run.

Each command is a process of its own, start-up included. `audit` has its own benchmark, benchmarks.ledger.
"""

import json
import tempfile
import time
from pathlib import Path

from benchmarks.history import EVENTS_PER_RUN, commit_id, run_id
from tests.support.server import Home

SIZES = (1000, 100_000)
GROW = """
from django.db import transaction
from benchmarks import history
from approvals.models import ApprovalRequest
from runs.models import Run

print(json.dumps([Run.objects.earliest("id").id, ApprovalRequest.objects.get().pk]))
history.add_projects()
with transaction.atomic():
    history.add_runs(range({runs}))
"""


def commands(run: str, request: int) -> list[str]:
    """In an order in which each has something to do. `run` is the demo's first, and `request` its pending one."""
    return [
        *("--help", "doctor", "list", f"show {run}", f"show {request}", f"show {run_id(500)}"),
        *("adduser reader --role auditor", "user list", "token list", "channel list"),
        *(f"evidence find {commit_id(500)}", f"evidence export {run} evidence.json", "evidence verify evidence.json"),
        *(f"approve {request}", f"replay {run}", f"revert {run}", "index demo", "stop", "stop --lift", "purge", "demo"),
        *("trajectories", "backup backup.zip"),
    ]


def measure(folder: Path, runs: int) -> list[tuple[str, float]]:
    home = Home(folder / "home", PYTHONPATH=str(Path.cwd()))
    home.python(f"from benchmarks.ledger import fill; fill({runs * EVENTS_PER_RUN})")
    home.output("demo")
    times = []
    for command in commands(*json.loads(home.python("import json" + GROW.format(runs=runs)))):
        started = time.perf_counter()
        done = home.command(*command.split())
        times.append((command, time.perf_counter() - started))
        if done.returncode not in (0, 3) and command != "doctor":  # which misses a model and workers here
            raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return times


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (measure(Path(scratch, str(runs)), runs) for runs in SIZES)
    for (_, small), (command, large) in zip(few, many, strict=True):
        print(f"{small:6.2f} s {large:6.2f} s  x{large / small:.2f}  {command}")
