"""kill -9 at random. `make crash-test` runs the long version; CRASH_SEED gives another sequence of kills."""

import os
import random
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing

from tests.ops.aftermath import check_records
from tests.support.model import ScriptedModel
from tests.support.processes import children, command_line, family, signal_all, until, working_in
from tests.support.repos import CALC, FIX, FIXED, MISS, Repo
from tests.support.server import ENDED, Server

RUNS = int(os.environ.get("CRASH_RUNS", 4))
KILLS = int(os.environ.get("CRASH_KILLS", 12))
SEED = int(os.environ.get("CRASH_SEED", 1))
AT_ONCE = 3
TARGETS = {"worker": 8, "sandbox": 3, "git": 3, "sweep": 2, "web": 2, "supervisor": 1, "everything": 1}


def right_at_the_second_try(prompt):
    time.sleep(0.2)
    return FIX if "int(sum(prices))" in prompt else MISS


def short_lived_git(workers):
    """It lasts milliseconds, so it has to be watched for."""
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        for pid in (pid for worker in workers for pid in children(worker)):
            if (words := command_line(pid)).startswith(b"git") and b"cat-file" not in words:
                return family(pid)
        time.sleep(0.002)
    return []


def victims(server, target, dice):
    parts = server.parts()
    workers = [pid for name, pid in parts.items() if name.startswith("worker")]
    if target == "git":
        found = short_lived_git(workers)
        return dice.sample(found, min(len(found), 1))
    candidates = {
        "worker": workers,
        "sandbox": [pid for worker in workers for pid in family(worker)[1:]],
        "sweep": [parts["sweep"]],
        "web": family(parts["web"]),
        "supervisor": [server.process.pid],
        "everything": server.pids(),
    }[target]
    alive = sorted(set(candidates) & set(server.pids()))
    return alive if target == "everything" else dice.sample(alive, min(len(alive), 1))


def near_the_crash_limit(server):
    """Work that loses its worker five times in a row fails by design, so the killer lets such work get on."""
    near = " UNION ".join(
        f"SELECT 1 FROM {table} WHERE crashes >= 3 AND finished_at IS NULL AND due_at IS NOT NULL"
        for table in ("runs_run", "runs_phase")
    )
    with closing(sqlite3.connect(server.path / "db.sqlite3", timeout=30)) as database:
        return bool(database.execute(near).fetchall())


class Traffic:
    """Submits runs, of which every other one needs approval, and approves what is asked."""

    def __init__(self, server, model, folder):
        self.server, self.model, self.folder = server, model, folder
        self.repos, self.ended, self.approved = {}, {}, Counter()

    def submit(self):
        number = len(self.repos)
        repo = Repo(self.folder / f"repo-{number}", CALC | {"README": f"So that no result is cached: {number}\n"})
        project = self.server.project(repo, self.model, merge=("auto", "approval")[number % 2])
        self.repos[self.server.submit(project, role="submitter")["id"]] = repo

    def live(self):
        for request in self.server.api("approvals/?state=pending")["results"]:
            self.server.api(f"approvals/{request['id']}/decide/", {"decision": "approve", "digest": request["digest"]})
            self.approved[request["run"]] += 1
        for run in [self.server.api(f"runs/{run}/") for run in self.repos.keys() - self.ended.keys()]:
            if run["state"] in ENDED:
                self.ended[run["id"]] = run
        return len(self.repos) - len(self.ended)


def test_random_kills_lose_nothing_and_merge_nothing_twice(home, tmp_path):
    dice, killed, model = random.Random(SEED), Counter(), ScriptedModel(right_at_the_second_try)
    with Server(home.path, workers=2, AUTOPLATFORM_LEASE_SECONDS="3") as server:
        traffic = Traffic(server, model, tmp_path)
        while killed.total() < KILLS:
            live = traffic.live()
            on_schedule = len(traffic.repos) * KILLS > killed.total() * RUNS
            if len(traffic.repos) < RUNS and (not live or (live < AT_ONCE and not on_schedule)):
                traffic.submit()
            time.sleep(dice.uniform(0, 1))
            (target,) = dice.choices(list(TARGETS), list(TARGETS.values()))
            if not near_the_crash_limit(server) and (pids := victims(server, target, dice)):
                signal_all(pids, signal.SIGKILL)
                killed[target] += 1
                if server.process.pid in pids:
                    server.process.wait()
                    server.start()
                until(lambda: set(pids).isdisjoint(server.parts().values()) and server.is_ready())
        while len(traffic.repos) < RUNS:
            traffic.submit()
        until(lambda: not traffic.live(), seconds=60 + 10 * RUNS, pause=0.5)
        print(f"\n{RUNS} runs; kills: {dict(killed)}; {len(model.prompts)} model calls")

        runs = traffic.ended.values()
        assert [(run["id"], run["reason"], run["detail"]) for run in runs if run["state"] != "succeeded"] == []
        for run in runs:
            repo = traffic.repos[run["id"]]
            assert repo.git("rev-list", f"{repo.start}..main").split() == [run["commit"]]
            assert (repo.path / "calc.py").read_text() == FIXED and not repo.git("status", "--porcelain")
        assert traffic.approved == Counter(list(traffic.repos)[1::2])
        assert working_in(home.path) <= set(server.pids())
        server.process.kill()
        until(lambda: not working_in(home.path), seconds=30)
        check_records(server)
    model.close()
