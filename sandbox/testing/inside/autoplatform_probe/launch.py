"""The sandbox's first process. It waits for a plan, starts the services, runs the command and keeps its time.

Arguments: the command and then, if it is a plain call of pytest, that call's words. pytest is then started at once
and paused before it reads any of the project's code, so that most of its start-up is over when the plan arrives.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import shlex
import shutil
import signal
import sys
import time
from typing import NoReturn

from . import events
from .barrier import reveal_project
from .startup import DUMP_STACK, ROOT, SCRATCH, offer_stack

INSIDE = os.path.dirname(os.path.dirname(__file__))
TIMED_OUT = 124


def main() -> NoReturn:
    command, words = sys.argv[1], sys.argv[2:]
    paused = _Paused(words) if words else None
    order = sys.stdin.buffer.read()
    if not order:
        os._exit(0)
    with open(events.PLAN, "wb") as file:
        file.write(order)
    plan = events.plan()
    if plan["services"]:
        from .services import start_services

        if problem := start_services(plan["services"], _shell()):
            events.emit("problem", text=problem)
            os._exit(1)
    signal.signal(signal.SIGALRM, _give_up)
    signal.setitimer(signal.ITIMER_REAL, plan["timeout"])
    status = os.waitpid(paused.pid if paused and paused.resume() else _start_shell(command), 0)[1]
    os._exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status))


def _give_up(*_: object) -> None:
    events.emit("timeout", at=time.monotonic())
    for name in os.listdir(SCRATCH):
        if name.startswith("stack.") and name != f"stack.{os.getpid()}":
            with contextlib.suppress(OSError, ValueError):
                os.kill(int(name[len("stack.") :]), DUMP_STACK)
    time.sleep(0.3)
    os._exit(TIMED_OUT)


def _shell() -> str:
    return shutil.which("bash") or "/bin/sh"


def _start_shell(command: str) -> int:
    # A command may set PYTHONPATH for itself, which would lose sitecustomize; these wrappers put it back.
    wrappers = f"{SCRATCH}/bin"
    os.mkdir(wrappers)
    for name in ("python", "python3", "pytest", "py.test", "coverage", "django-admin"):
        if program := shutil.which(name):
            with open(os.open(f"{wrappers}/{name}", os.O_WRONLY | os.O_CREAT, 0o755), "w") as script:
                path = shlex.quote(INSIDE) + '"${PYTHONPATH:+:$PYTHONPATH}"'
                script.write(f'#!/bin/sh\nPYTHONPATH={path} exec {shlex.quote(program)} "$@"\n')
    variables = {**os.environ, "PATH": f"{wrappers}:{os.environ.get('PATH', os.defpath)}"}
    return os.posix_spawn(_shell(), [_shell(), "-c", command], variables, setsigdef=[signal.SIGPIPE])


class _Paused:
    def __init__(self, words: list[str]) -> None:
        self.go, self.going = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self._run_pytest(words)
            finally:
                os._exit(1)
        os.close(self.going[1])

    def resume(self) -> bool:
        """False if the head start was of no use, as when the project supplies one of pytest's plugins."""
        os.write(self.go[1], b".")
        return bool(os.read(self.going[0], 1))

    def _run_pytest(self, words: list[str]) -> None:
        os.close(self.go[1])
        # If this start comes to nothing, the command is run in the ordinary way and says it all again.
        self.outputs = [os.dup(1), os.dup(2)]
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nothing, stream)
        offer_stack()
        as_module = words[1:3] == ["-m", "pytest"]
        sys.path[:1] = [ROOT] if as_module else []
        gc.disable()
        import pytest

        from .for_pytest import Watcher

        Watcher.pause = self._wait
        program = f"{os.path.dirname(pytest.__file__)}/__main__.py" if as_module else "pytest"
        sys.argv = [program, *words[3 if as_module else 1 :]]
        try:
            status = int(pytest.main())
        except SystemExit as stop:
            status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            status = 1
        # Taking the interpreter apart would cost more than a small suite does.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    def _wait(self) -> None:
        gc.freeze()
        gc.enable()
        if not os.read(self.go[0], 1) or not reveal_project():
            os._exit(0)
        for stream, saved in enumerate(self.outputs, 1):
            os.dup2(saved, stream)
        os.write(self.going[1], b".")
