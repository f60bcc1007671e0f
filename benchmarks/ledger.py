"""How fast `audit verify` and `audit export` go through a long ledger, and in how much memory.

    python -m benchmarks.ledger [EVENTS]

Each command runs as its own process, start-up included, on a throwaway SQLite home.
"""

import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

EVENTS_PER_RUN = 15
COMMAND = str(Path(sys.executable).with_name("autoplatform"))


def fill(count: int) -> None:
    """What `record` and `checkpoint` would write, in bulk. Two events of each run name a file; each run is signed."""
    from django.db import connection, transaction

    from approvals.ledger.encoding import canonical, encode
    from approvals.ledger.keys import signer
    from approvals.ledger.merkle import Frontier, leaf_hash
    from approvals.ledger.models import Checkpoint
    from approvals.ledger.signing import SignedRoot

    tree, signing, start = Frontier(), signer(), datetime(2027, 1, 1)
    data = canonical({"phase": "main", "attempt": 1, "state": "running", "commit": "c" * 40, "diff": "d" * 64})
    with transaction.atomic(), connection.cursor() as cursor:
        for number in range(1, count + 1):
            run, step = divmod(number, EVENTS_PER_RUN)
            at, files = start + timedelta(seconds=number * 1.001), [f"src/module{run % 500}.py"] * (step in (5, 9))
            columns = f"run.step{step}", "user", f"user{run % 20}", f"{run:012}", f"p{run % 10}", canonical(files), data
            hashes = tree.add(leaf_hash(encode(number, at.isoformat(), *columns)))
            cursor.execute(
                "INSERT INTO ledger_event"
                " (id, at, kind, actor_kind, actor, run, project, files_json, data_json, hashes)"
                " VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s)",
                [number, str(at), *columns, hashes],
            )
            for path in files:
                cursor.execute("INSERT INTO ledger_eventfile (event_id, path) VALUES (%s, %s)", [number, path])
            if step == 0 or number == count:
                Checkpoint.objects.create(**SignedRoot.sign(signing, number, tree.root())._asdict())


def measure(count: int, *arguments: str) -> str:
    started = time.monotonic()
    process = subprocess.Popen([COMMAND, "audit", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"audit {arguments[0]} failed.")
    wall, cpu = time.monotonic() - started, usage.ru_utime + usage.ru_stime
    return f"{count / wall:>9,.0f} events/s  {count / cpu:>9,.0f} per CPU second  {usage.ru_maxrss / 1024:>4.0f} MB"


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["AUTOPLATFORM_HOME"] = home
        os.environ.pop("DATABASE_URL", None)
        code = f"from benchmarks.ledger import fill; fill({count})"
        subprocess.run(
            [COMMAND, "shell", "--no-imports", "--command", code], check=True, env=os.environ | {"PYTHONPATH": "."}
        )
        print("verify the database ", measure(count, "verify"))
        print("export              ", measure(count, "export", f"{home}/ledger.jsonl"))
        print("verify the export   ", measure(count, "verify", f"{home}/ledger.jsonl"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
