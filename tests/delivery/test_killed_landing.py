"""A landing is killed, with its git processes, before each thing that it does to the disk."""

import itertools
import os
import shutil
import signal
import sys

import psutil
import pytest

from runs.delivery.git import locks
from runs.delivery.git.checkout import Checkout
from runs.delivery.repository import Repository, RepositoryError
from sandbox.git.mirror import Mirror
from tests.delivery.test_landing import on_disk
from tests.support.repos import Repo

EFFECTS = {"subprocess.Popen", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.utime", "os.truncate"}


def land_and_die_at(step, path, mirror, commit, base):
    """Whether it died before it had finished."""
    child = os.fork()
    if child == 0:
        try:
            os.setsid()
            steps = itertools.count()
            repository = Repository(str(path), Mirror(mirror.path))
            sys.addaudithook(lambda event, _: event in EFFECTS and next(steps) == step and os.killpg(0, signal.SIGKILL))
            repository.land("main", commit, base)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def test_landing_again_finishes_the_job_and_no_uncommitted_work_is_lost(tmp_path, mirror, propose, monkeypatch):
    monkeypatch.setattr(locks, "SETTLE_SECONDS", 0)
    repo = Repo(tmp_path / "r", {"a.py": "old", "gone/b.py": "old", "mine.py": "old"})
    _, commit, base = propose(repo.path, {"a.py": "new", "gone/b.py": None, "gone": "new", "new/c.py": "new"})
    repo.write({"mine.py": "staged"})
    repo.git("add", "mine.py")
    repo.write({"mine.py": "edited", "notes": "untracked"})
    shutil.copytree(repo.path, tmp_path / "pristine")
    left_a_lock = False
    for step in itertools.count():
        if not land_and_die_at(step, repo.path, mirror, commit, base):
            break
        assert on_disk(repo.path)["a.py"] in (b"old", b"new")
        left_a_lock |= (repo.path / ".git/refs/heads/main.lock").exists()
        Repository(str(repo.path), mirror).land("main", commit, base)
        assert on_disk(repo.path) == {
            "a.py": b"new",
            "gone": b"new",
            "new/c.py": b"new",
            "mine.py": b"edited",
            "notes": b"untracked",
        }
        assert repo.git("status", "--porcelain", "--ignored") == "MM mine.py\n?? notes", step
        assert (repo.tip(), repo.read("mine.py", ":0")) == (commit, "staged")
        assert not list(repo.path.glob(".git/**/*.lock")), step
        shutil.rmtree(repo.path)
        shutil.copytree(tmp_path / "pristine", repo.path)
    assert step > 20 and left_a_lock


def test_a_kill_of_git_alone_leaves_no_lock(repo, propose, monkeypatch):
    monkeypatch.setattr(locks, "SETTLE_SECONDS", 0)
    repository, commit, base = propose(repo.path, {"calc.py": "new"})

    def kill_git(*_):
        next(
            child
            for child in psutil.Process().children()
            if child.status() != "zombie" and "update-ref" in child.cmdline()
        ).kill()

    with monkeypatch.context() as patched, pytest.raises(RepositoryError):
        patched.setattr(Checkout, "carry_out", kill_git)
        repository.land("main", commit, base)
    repository.land("main", commit, base)
    assert (repo.tip(), repo.git("status", "--porcelain")) == (commit, "")
