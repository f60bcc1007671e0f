"""What must hold of a home's database after any mishap. It runs in a process of that home: see `check_records`."""

from collections import Counter
from pathlib import Path


def check_records(home):
    home.output("audit", "verify")
    home.python(f"import runpy; runpy.run_path({str(Path(__file__))!r})['_ledger_agrees_with_rows']()")


def _ledger_agrees_with_rows():
    from approvals.ledger.models import Event
    from runs.models import Attempt, Run

    for run in Run.objects.all():
        events = list(Event.objects.filter(run=run.id).order_by("id"))
        kinds = Counter(event.kind for event in events)
        states = {}
        for event in events:
            if event.kind.startswith(("run.", "phase.")) and "state" in event.data:
                states[event.data["phase"] if event.kind.startswith("phase.") else None] = event.data["state"]
        assert states == {None: run.state} | {phase.key: phase.state for phase in run.phases.all()}, (run, states)
        assert run.tokens == sum(event.data["tokens"] for event in events if event.kind == "call.answered"), run
        assert kinds["run.succeeded"] == (run.state == "succeeded"), (run, kinds)
        assert kinds["phase.succeeded"] == run.phases.filter(state="succeeded").count(), (run, kinds)

        attempts = Attempt.objects.filter(phase__run=run)
        assert kinds["attempt.started"] == attempts.count(), (run, kinds)
        assert not attempts.filter(outcome=Attempt.Outcome.RUNNING).exists(), run
        assert not run.calls.filter(state="reserved").exists(), run
        assert not any(row.lease_until for row in (run, *run.phases.all())), run
