import io
import os
import socket
import tarfile
import time

import pytest

from runs.engine.errands import sweep_sandboxes
from sandbox.backends import choose
from sandbox.backends.protocol import Cancelled, Job, Limits, SandboxError
from sandbox.fly.backend import APP_VARIABLE
from sandbox.fly.parcel import unwrap, wrap
from tests.support.repos import FIX, FIXED
from tests.support.standin import Answer


@pytest.fixture
def backend(fly, monkeypatch):
    monkeypatch.setenv(APP_VARIABLE, "sandboxes")
    monkeypatch.setattr(choose, "_working", {})
    return choose.choose_backend("fly")


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def job(work, script, **options):
    return Job(["sh", "-c", script], work, writable=[work], **options)


def test_a_run_is_proven_on_machines_that_are_all_destroyed(platform, repo, fly, backend):
    run = platform.build(repo, platform.model(FIX), sandbox="fly")
    assert (run.state, repo.read("calc.py")) == ("succeeded", FIXED)
    assert run.assessment["evidence"]["report"]["sandbox"] == "fly"
    assert len(fly.made) >= 2 and not fly.machines()
    (policy,) = fly.apps["sandboxes"]["policies"]
    assert all(policy["selector"]["metadata"].items() <= machine.config["metadata"].items() for machine in fly.made)
    assert fly.token not in repr([call.body for call in fly.calls])


def test_files_go_both_ways_through_lost_answers_and_the_job_sees_nothing_else(fly, backend, work, tmp_path):
    big = os.urandom(1_000_000)
    (tmp_path / "private").write_text("secret")
    fly.lose("POST .*/machines$")
    fly.refuse("/wait", Answer(408, {"error": "deadline_exceeded"}))
    fly.lose("/exec")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"bash -c ': > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}' && echo reached"
        script = f"cat; mkdir d; mv big d/; ln -s d/big link; (cat ../private; {connect}) 2>/dev/null; exit 3"
        process = backend.start(job(work, script))
        (work / "big").write_bytes(big)
        result = process.finish(60, b"hello")
    assert (result.exit_code, result.output) == (3, "hello")
    assert (sorted(path.name for path in work.iterdir()), (work / "link").read_bytes()) == (["d", "link"], big)
    assert (len(fly.made), fly.machines(), fly.faults) == (1, [], [])


def test_a_cancelled_job_loses_its_machine_and_the_sweep_finds_one_that_leaked(fly, backend, work, monkeypatch):
    with pytest.raises(Cancelled):
        backend.start(job(work, "sleep 100")).finish(60, cancelled=lambda: fly.count("/exec") > 1)
    assert not fly.machines()
    fly.refuse("DELETE", Answer(500), times=5)
    assert backend.start(job(work, "sleep 100")).finish(0.1).exceeded == "time"
    sweep_sandboxes()
    assert len(fly.machines()) == 1
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
    sweep_sandboxes()
    assert not fly.machines()


def test_what_fly_cannot_do_is_one_sentence(fly, backend, work, monkeypatch):
    with pytest.raises(SandboxError, match="local sandbox"):
        backend.start(job(work, "true", gateway_port=1))
    with pytest.raises(SandboxError, match="at most 16384 MB"):
        backend.start(job(work, "true", limits=Limits(memory_bytes=2**40))).finish(1)
    fly.add_app("shared")
    monkeypatch.setenv(APP_VARIABLE, "shared")
    assert "not on a network of its own" in backend.problem()
    monkeypatch.setenv("FLY_API_TOKEN", "fm2_expired")
    assert "Check FLY_API_TOKEN" in backend.problem()


@pytest.mark.parametrize("name", ["../outside", "link/outside", "../work"])
def test_an_answer_cannot_write_outside_the_jobs_folders(work, tmp_path, name):
    (work / "link").symlink_to(tmp_path)
    parcel = io.BytesIO()
    with tarfile.open(fileobj=parcel, mode="w") as archive:
        note = tarfile.TarInfo("note")
        note.size = 2
        archive.addfile(note, io.BytesIO(b"{}"))
        archive.addfile(tarfile.TarInfo(f"{work}/{name}"))
    (tmp_path / "outside").write_text("mine")
    for answer in (parcel.getvalue(), wrap({"removed": [f"{work}/{name}"]}, [])):
        with pytest.raises(SandboxError, match="not the job's to write"):
            unwrap(answer, [work])
    assert (tmp_path / "outside").read_text() == "mine"
