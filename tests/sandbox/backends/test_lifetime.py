"""Nothing of a job outlives it, or the process that started it."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from sandbox.backends.protocol import Cancelled
from tests.support.sandboxes import eventually, running

PARENT = """
import os, signal, sys, threading, time
from pathlib import Path
from sandbox.backends.choose import choose_backend
from sandbox.backends.protocol import Job

backend, command = choose_backend(sys.argv[1]), input()
for delay in (0, 0.001, 0.002, 0.004, 0.006, 0.009, 0.013, 0.018, 0.025, 0.04, 0.07, 0.3):
    if not os.fork():
        backend.problem()
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()
        job = backend.start(Job(["sh", "-c", command], Path("/")))
        time.sleep(60)
    assert os.wait()[1] == signal.SIGKILL
"""


def strays(nap):
    return f"(setsid {nap} >/dev/null 2>&1 &); {nap} &"


def test_stray_children_end_with_the_job(box, nap):
    assert box.shell(f"{strays(nap)} sleep 0.1").exit_code == 0
    assert not running(nap)


def test_a_job_that_kills_its_own_group_leaves_nothing(box, nap):
    assert box.shell(f"{strays(nap)} sleep 0.1; kill -9 0").exit_code == 137
    assert not running(nap)


def test_cancelling_takes_effect_at_the_first_check(box, nap):
    heard, answers = [], []

    def cancelled():
        answers.append(bool(heard))
        return answers[-1]

    with pytest.raises(Cancelled):
        box.start(f"{strays(nap)} yes").finish(60, cancelled=cancelled, on_output=heard.append)
    assert answers.count(True) == 1
    assert not running(nap)


def test_a_job_can_be_killed_at_once_and_twice(box, nap):
    process = box.start(f"{strays(nap)} wait")
    process.kill()
    process.kill()
    with pytest.raises(Cancelled):
        process.finish(60)
    assert eventually(lambda: not running(nap))


def test_a_job_can_be_killed_from_another_thread(box, nap):
    process = box.start(f"echo ready; {nap}")
    with pytest.raises(Cancelled):
        process.finish(60, on_output=lambda text: threading.Thread(target=process.kill).start())
    assert not running(nap)


def test_a_job_outlives_the_thread_that_started_it(box):
    with ThreadPoolExecutor(4) as threads:
        processes = list(threads.map(box.start, [f"touch {number}; cat" for number in range(4)]))
        assert eventually(lambda: len(list(box.workspace.iterdir())) == 4)
    assert [process.finish(60, b"alive").output for process in processes] == ["alive"] * 4


def test_killing_the_parent_at_any_moment_leaves_nothing(box, nap):
    command = f"{strays(nap)} wait\n".encode()
    subprocess.run([sys.executable, "-c", PARENT, box.backend.name], input=command, check=True)
    assert eventually(lambda: not running(nap))


def test_killing_the_keeper_leaves_nothing(box, nap):
    process = box.start(f"{strays(nap)} sleep 0.1; echo ready; wait")
    assert process.finish(60, on_output=lambda text: os.kill(process._keeper.pid, 9)).exit_code == 137
    assert eventually(lambda: not running(nap))


def test_jobs_leave_no_descriptors_behind(box):
    box.shell("true")
    before = psutil.Process().num_fds()
    box.shell("true")
    box.start("cat").kill()
    assert psutil.Process().num_fds() <= before
