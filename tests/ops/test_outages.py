import errno
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from tests.ops.aftermath import check_records
from tests.support.model import ScriptedModel
from tests.support.postgres import Postgres
from tests.support.processes import signal_all, until
from tests.support.repos import FIX
from tests.support.server import COMMAND, Server

SHORT_LEASE = {"AUTOPLATFORM_LEASE_SECONDS": "2"}
# Serves from a copy of the home on a small disk that only this server sees.
ON_A_SMALL_DISK = f"""#!/bin/sh
exec unshare --map-root-user --mount sh -ec '
    cp -a "$AUTOPLATFORM_HOME" seed
    mount -t tmpfs -o size=32m,mode=700 tmpfs "$AUTOPLATFORM_HOME"
    cp -a seed/. "$AUTOPLATFORM_HOME"
    exec "$0" "$@"' {COMMAND} "$@"
"""
GIT_THAT_DIES_ONCE = f"""#!/bin/sh
case "$*" in *unpack-objects*) mkdir "$0.died" 2>/dev/null && kill -9 $$;; esac
exec {shutil.which("git")} "$@"
"""


@pytest.fixture
def slow_model():
    """Answers once its gate is opened."""
    gate = threading.Event()
    model = ScriptedModel(lambda _: gate.wait(200) and FIX)
    model.gate = gate
    yield model
    gate.set()
    model.close()


def errors(server):
    return [record["message"] for record in server.logged() if record["level"] == "error"]


def check_merged_once(server, run, repo):
    run = server.settle(run)
    assert run["state"] == "succeeded", run
    assert repo.git("rev-list", f"{repo.start}..main").split() == [run["commit"]]


@pytest.mark.usefixtures("postgres")
def test_work_goes_on_when_the_database_is_back_and_the_reply_is_not_bought_again(tmp_path, repo, slow_model):
    with Postgres() as database, Server(tmp_path / "home", DATABASE_URL=database.new_database()) as server:
        run, parts = server.submit(server.project(repo, slow_model)), server.parts()
        until(lambda: slow_model.prompts)
        database.stop()
        slow_model.gate.set()
        until(lambda: any("DATABASE_URL" in message for message in errors(server)))
        assert server.http.get("/healthz").json()["database"] is False
        assert server.call("admin", "runs/").status_code == 503
        database.start()
        until(server.is_ready)
        check_merged_once(server, run, repo)
        assert server.parts() == parts and len(slow_model.prompts) == 1
        check_records(server)


def test_work_goes_on_when_a_full_disk_has_room_again(home, tmp_path, repo, slow_model):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, for a small disk")
    server = Server(home.path, **SHORT_LEASE)
    server.token("admin")
    server.program = tmp_path / "on-a-small-disk"
    server.program.write_text(ON_A_SMALL_DISK)
    server.program.chmod(0o755)
    with server:
        disk = Path(f"/proc/{server.process.pid}/root{home.path}")
        run = server.submit(server.project(repo, slow_model))
        until(lambda: slow_model.prompts)
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            (disk / "filler").write_bytes(bytes(32 * 2**20))
        slow_model.gate.set()
        until(lambda: errors(server))
        time.sleep(3)  # past the lease
        assert repo.tip() == repo.start
        (disk / "filler").unlink()
        check_merged_once(server, run, repo)
        signal_all(server.pids(), signal.SIGSTOP)
        for file in (*disk.glob("db.sqlite3*"), *disk.glob("*-key")):
            shutil.copy(file, home.path)
    check_records(home)


def test_a_phase_that_keeps_killing_its_worker_fails_and_can_be_resumed(home, repo):
    def kill_the_worker(_):
        signal_all([server.parts()["worker-1"]], signal.SIGKILL)
        return FIX

    model = ScriptedModel(*[kill_the_worker] * 5, FIX)
    with Server(home.path, workers=1, **SHORT_LEASE) as server:
        run = server.settle(server.submit(server.project(repo, model)))
        assert (run["state"], run["reason"], len(model.prompts)) == ("failed", "crashed", 5)
        check_records(server)
        server.api(f"runs/{run['id']}/resume/", {})
        check_merged_once(server, run, repo)
    model.close()


def test_a_git_that_is_killed_while_it_merges_does_not_fail_the_run(home, tmp_path, repo, slow_model):
    git = tmp_path / "bin/git"
    git.parent.mkdir()
    git.write_text(GIT_THAT_DIES_ONCE)
    git.chmod(0o755)
    slow_model.gate.set()
    with Server(home.path, workers=1, PATH=f"{git.parent}:{os.environ['PATH']}") as server:
        check_merged_once(server, server.submit(server.project(repo, slow_model)), repo)
    assert git.with_suffix(".died").exists()
