"""Two hosts that share PostgreSQL and a git remote, and have no folder or key in common."""

import re
import signal
import threading

import psycopg
import pytest

from tests.ops.aftermath import check_records
from tests.support.model import ScriptedModel
from tests.support.processes import signal_all, until
from tests.support.repos import Repo, whole
from tests.support.server import Server, Worker

PARTS = range(4)
TEST = "def test_part():\n    from part{0} import value\n\n    assert value() == {0}\n"
PHASES = [
    {"key": f"p{n}", "goal": f"Write part{n}.py now.", "test_command": f"python -m pytest -q test_part{n}.py"}
    for n in PARTS
]


class Hosts:
    """The model holds back every reply after the canary's, so that each host is caught in the middle of a phase."""

    def __init__(self, folder, url):
        shared = {"DATABASE_URL": url, "AUTOPLATFORM_LEASE_SECONDS": "3", "workers": 1}
        self.url, self.gate, self.model = url, threading.Event(), ScriptedModel(self.reply)
        self.first, self.second = Server(folder / "first", **shared), Worker(folder / "second", **shared)
        self.repo, self.remote = (
            Repo(folder / "parts", {f"test_part{n}.py": TEST.format(n) for n in PARTS}),
            folder / "remote.git",
        )
        self.repo.git("clone", "-q", "--bare", ".", self.remote)

    def reply(self, prompt):
        number = re.search(r"Write part(\d)\.py now", prompt)[1]
        if number != "0":
            self.gate.wait(200)
        return whole(f"part{number}.py", f"def value():\n    return {number}\n")

    def start_plan(self):
        project = self.first.project(self.repo, self.model, location=self.remote.as_uri())
        self.run = self.first.submit(project, "Write all parts.", phases=PHASES)
        until(lambda: len(self.model.prompts) == 3)
        return self.phase_held_by(self.second)

    def phase_held_by(self, host):
        worker = host.parts()["worker-1"]
        with psycopg.connect(self.url) as database:
            held = database.execute("SELECT key FROM runs_phase WHERE lease_holder LIKE %s", [f"%:{worker}"])
            return next((key for (key,) in held), None)

    def phase_state(self, key):
        return next(
            phase["state"] for phase in self.first.api(f"runs/{self.run['id']}/")["phases"] if phase["key"] == key
        )

    def check_plan_is_merged_once(self):
        run = self.first.settle(self.run)
        assert run["state"] == "succeeded", run
        self.repo.git("pull", "-q", self.remote)
        assert self.repo.git("rev-list", f"{self.repo.start}..main").split() == [run["commit"]]
        assert {f"part{n}.py" for n in PARTS} <= self.repo.names()
        assert (self.first.path / "secret-key").read_text() != (self.second.path / "secret-key").read_text()
        check_records(self.first)


@pytest.fixture
def hosts(tmp_path, postgres):
    pair = Hosts(tmp_path, postgres.new_database())
    with pair.first, pair.second:
        yield pair
    pair.gate.set()
    pair.model.close()


def test_a_plan_is_finished_when_one_host_is_killed(hosts):
    assert hosts.start_plan()
    hosts.second.kill()
    hosts.gate.set()
    hosts.check_plan_is_merged_once()


def test_a_host_that_wakes_after_its_lease_changes_nothing_and_works_on(hosts):
    abandoned = hosts.start_plan()
    frozen = hosts.second.pids()
    signal_all(frozen, signal.SIGSTOP)
    hosts.gate.set()
    until(lambda: hosts.phase_state(abandoned) == "succeeded")
    signal_all(frozen, signal.SIGCONT)
    until(lambda: any("taken from this worker" in record["message"] for record in hosts.second.logged()))
    hosts.check_plan_is_merged_once()
    assert not any(record["level"] == "error" for record in hosts.second.logged())
