"""What an idle `serve` with two workers costs, and how soon it takes a message. Set DATABASE_URL for PostgreSQL."""

import os
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.server import Server

SETTLE_SECONDS, WATCH_SECONDS = 10, 30
PICK_UP = """
import statistics, time
from django_q.models import OrmQ
from django_q.tasks import async_task

def pick_up():
    time.sleep(0.07)
    async_task("runs.tasks.advance", "run", "absent")
    committed = time.perf_counter()
    while OrmQ.objects.exists():
        pass
    return time.perf_counter() - committed

print(statistics.median(pick_up() for _ in range(50)))
"""


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def main() -> None:
    database = {name: os.environ[name] for name in ["DATABASE_URL"] if os.environ.get(name)}
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "home"), workers=2, **database) as server:
        time.sleep(SETTLE_SECONDS)
        processes = [psutil.Process(pid) for pid in server.pids()]
        before = cpu_seconds(processes)
        time.sleep(WATCH_SECONDS)
        print(f"CPU: {(cpu_seconds(processes) - before) / WATCH_SECONDS:.1%} of a core")
        memory = [process.memory_full_info() for process in processes]
        shared_once, shared_each = (sum(getattr(each, kind) for each in memory) / 1e6 for kind in ("pss", "rss"))
        print(f"Memory of {len(processes)} processes: {shared_once:.0f} MB PSS, {shared_each:.0f} MB summed RSS")
        print(f"From commit until a worker has the message, median: {float(server.python(PICK_UP)) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
