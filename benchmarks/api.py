"""Whether the API's reads slow down as history grows: 1,000 runs against 100,000, with ten events to a run.

    python -m benchmarks.api

Gives the least CPU time of several requests, in-process, on throwaway SQLite homes.
"""

import json
import os
import subprocess
import tempfile
import time
from typing import Any

from benchmarks.ledger import COMMAND, fill

SIZES = (1000, 100_000)
RUN = f"{500:012}"
PATHS = [
    *("runs/", "runs/?project=p3", "runs/?state=failed", "runs/?submitter=user7", "runs/?reason=stuck"),
    *("runs/?commit=abcdef0", "runs/?before=2027-01-01T00:10", "runs/?since=2027-01-01", f"runs/?cursor={RUN}"),
    *(f"runs/{RUN}/", f"runs/{RUN}/events/", "phases/5/", "attempts/5/", "calls/5/", "approvals/5/", "events/5/"),
    *(f"{name}/{query}" for name in ("phases", "attempts", "calls", "approvals", "events", "deliveries")
      for query in ("", "?project=p3", f"?run={RUN}")),
    *("approvals/?state=pending", "events/?actor=user7", "events/?kind=run.step3", "events/?since=2027-01-01T01:00"),
    *("events/?file=src/module7.py&limit=2", "events/?project=p3&kind=run.step3&limit=50"),
]  # fmt: skip


def multiply(row: Any, count: int, **columns: str) -> None:
    """Copies a row, with these columns as SQL expressions of its number n."""
    from django.db import connection

    table, names = row._meta.db_table, [field.column for field in row._meta.concrete_fields]
    values = ", ".join(({"id": "n"} | columns).get(name, f'"{name}"') for name in names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
            f" INSERT INTO {table} ({', '.join(map(json.dumps, names))})"
            f" SELECT {values} FROM numbers, (SELECT * FROM {table} LIMIT 1)"
        )


def seed(runs: int) -> None:
    from approvals.models import ApprovalRequest
    from runs.models import Artifact, ModelCall, Project, Run
    from runs.specs.policy import Policy, Setup

    fill(runs * 10)
    for number in range(10):
        project = Project.objects.create(name=f"p{number}", repo="/absent")
        project.current = project.versions.create(
            number=1, setup_values=Setup().stored(), policy_values=Policy().stored()
        )
        project.save()
    run = Run.objects.create(id=f"{1:012}", project=project, version=project.version, goal="A goal.", state="succeeded")
    phase = run.phases.create(key="main", spec_values={"key": "main", "goal": run.goal})
    attempt = phase.attempts.create(number=1)
    call = ModelCall.objects.create(
        project=project, run=run, prompt=Artifact.store(""), max_tokens=1, reserved_tokens=1
    )
    run_id, project_id = "printf('%012d', n)", "n % 10 + 1"
    state, created_at = "iif(n % 5, 'succeeded', 'failed')", "datetime('2027-01-01', n || ' seconds')"
    multiply(
        run,
        runs,
        id=run_id,
        project_id=project_id,
        state=state,
        created_at=created_at,
        submitter_name="'user' || (n % 8)",
    )
    multiply(phase, runs, run_id=run_id)
    multiply(attempt, runs, phase_id="n")
    multiply(call, runs, run_id=run_id, project_id=project_id, phase_id="n", attempt_id="n")
    multiply(run.deliveries.create(kind="merge"), runs, run_id=run_id)
    multiply(ApprovalRequest.objects.create(facts={}, state="approved"), runs, run=run_id, project="'p' || (n % 10)")


def report(runs: int) -> None:
    from django.test import Client

    from approvals.ledger.actors import SYSTEM
    from approvals.tokens import issue_token
    from approvals.users import add_user

    seed(runs)
    found = {}
    for name, projects in (("", None), (" (limited user)", [f"p{number}" for number in range(4)])):
        token = issue_token(add_user(f"auditor{len(name)}", "auditor", SYSTEM, projects), SYSTEM)[1]
        client = Client(headers={"Authorization": f"Bearer {token}", "Host": "localhost"})
        for path in PATHS if projects is None else [path for path in PATHS if path.count("/") == 1 and "?" not in path]:
            found[path + name] = min(cpu_milliseconds(client, path) for _ in range(5))
    print(json.dumps(found))


def cpu_milliseconds(client: Any, path: str) -> float:
    started = time.process_time()
    answer = client.get(f"/api/v1/{path}")
    assert answer.status_code == 200, (path, answer.content)
    return (time.process_time() - started) * 1000


def measure(runs: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"AUTOPLATFORM_HOME": home, "DATABASE_URL": "", "PYTHONPATH": "."}
        code = f"from benchmarks.api import report; report({runs})"
        return dict(json.loads(subprocess.check_output([COMMAND, "shell", "--no-imports", "--command", code], env=env)))


if __name__ == "__main__":
    few, many = map(measure, SIZES)
    for path in few:
        print(f"{path:<48} {few[path]:6.1f} ms {many[path]:6.1f} ms  x{many[path] / few[path]:.2f}")
