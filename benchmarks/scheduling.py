"""What scheduling alone costs as a plan grows: every phase succeeds at once, with no model and no tests."""

import tempfile
import time
import tracemalloc
from pathlib import Path

from tests.support.repos import CALC, Repo
from tests.support.server import Home

SIZES = (225, 2250)


def schedule(repo: str, count: int) -> tuple[float, int]:
    from approvals.ledger.actors import SYSTEM
    from runs.actions.projects import add_project
    from runs.actions.submit import submit
    from runs.engine.phases import finish
    from runs.models import Phase, Run
    from runs.specs.plans import Plan
    from runs.specs.policy import Policy, Setup
    from runs.state import rollout
    from runs.state.leases import Lease, claimable
    from runs.state.transitions import move

    project = add_project(SYSTEM, f"plan{count}", repo, Setup(), Policy())
    tracemalloc.start()
    started = time.process_time()
    phases = [{"key": f"p{n}", "goal": "Go.", "depends_on": [f"p{n // 20}"] if n else []} for n in range(count)]
    run = submit(SYSTEM, project, Plan.parse({"goal": "Go.", "phases": phases}))
    move(run, "started", state=Run.State.RUNNING, stage=Run.Stage.BUILD, due_at=None)
    rollout.roll_out(run)
    while due := claimable(Phase).first():
        lease = Lease.claim(Phase, due.pk)
        with lease.writing() as phase:
            move(phase, "started", state=Phase.State.RUNNING)
            finish(lease, Phase.State.SUCCEEDED)
    if run.phases.filter(state=Phase.State.SUCCEEDED).count() != count:
        raise SystemExit("Not every phase was scheduled.")
    return time.process_time() - started, tracemalloc.get_traced_memory()[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(Path(folder, "repo"), CALC)
        for count in SIZES:
            code = f"from benchmarks.scheduling import schedule; print(*schedule({str(repo.path)!r}, {count}))"
            seconds, peak = Home(Path(folder, f"home{count}"), PYTHONPATH=str(Path.cwd())).python(code).split()
            print(
                f"{count} phases: {float(seconds):.1f} s of CPU while tracing memory, {int(peak) / 1e6:.1f} MB at most"
            )


if __name__ == "__main__":
    main()
