"""The supervisor with stand-in parts, each of which writes the numbers of its processes to a file."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.processes import family, is_alive, signal_all, until

PROGRAM = """
import os, signal, subprocess, sys, time
from pathlib import Path
from django.conf import settings
from autoplatform.server import supervisor

def work(name):
    def run(pulse):
        signal.signal(signal.SIGTERM, signal.SIG_IGN if name == "stubborn" else signal.SIG_DFL)
        child = subprocess.Popen(["sleep", "600"])
        Path(name + ".new").write_text(f"{os.getpid()} {child.pid}")
        os.replace(name + ".new", name)
        while True:
            if not Path(name + ".stall").exists():
                pulse.beat()
            time.sleep(0.02)
    return run

settings.configure()
supervisor.TICK_SECONDS, supervisor.GRACE_SECONDS = 0.1, 0.3
supervisor.Supervisor([supervisor.Part(name, work(name), patience=2) for name in ("polite", "stubborn")]).run()
"""


@pytest.fixture
def supervisor(tmp_path):
    process = subprocess.Popen([sys.executable, "-c", PROGRAM], cwd=tmp_path)
    process.pids = lambda name: [int(pid) for pid in (tmp_path / name).read_text().split()]
    until(lambda: (tmp_path / "polite").exists() and (tmp_path / "stubborn").exists())
    yield process
    process.kill()
    process.wait()


def gone(pids):
    return until(lambda: not any(map(is_alive, pids)), seconds=30)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_supervisor(supervisor, number):
    everything = family(supervisor.pid)
    assert len(everything) == 5
    supervisor.send_signal(number)
    assert supervisor.wait(30) == (-number if number == signal.SIGKILL else 0)
    assert gone(everything)


def test_a_killed_part_is_replaced_without_its_children_and_the_others_work_on(supervisor):
    before, other = supervisor.pids("polite"), supervisor.pids("stubborn")
    os.kill(before[0], signal.SIGKILL)
    until(lambda: supervisor.pids("polite") != before)
    assert gone(before) and all(map(is_alive, other))


def test_a_part_that_makes_no_progress_is_replaced(supervisor, tmp_path):
    before, other = supervisor.pids("polite"), supervisor.pids("stubborn")
    (tmp_path / "polite.stall").touch()
    until(lambda: supervisor.pids("polite") != before)
    assert gone(before) and all(map(is_alive, other))


def test_a_machine_that_slept_keeps_its_parts(supervisor):
    everything = family(supervisor.pid)
    signal_all(everything, signal.SIGSTOP)
    time.sleep(2.5)
    signal_all(everything, signal.SIGCONT)
    time.sleep(0.5)
    assert family(supervisor.pid) == everything
