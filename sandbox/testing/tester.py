"""Runs a project's tests on a tree, in a sandbox that serves no other run."""

import json
import os
import signal
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from sandbox.backends.protocol import Backend, Process, Result, SandboxError, never
from sandbox.git.tree import Tree
from sandbox.testing.report import Report
from sandbox.testing.results import read_report
from sandbox.testing.spares import Spares
from sandbox.testing.suite import Plan, Suite
from sandbox.workspace import add_links, apply_difference, scratch_of

__all__ = ["Plan", "Suite", "Tester"]

# The launcher keeps the time, so that it can ask where a test hangs. The sandbox's own limit stands behind it.
GRACE_SECONDS = 5
SERVICE_SECONDS = 60
TRIES = 3
_KILLED = (128 + signal.SIGKILL, -signal.SIGKILL)
_CONFIGURATION = (".ini", ".toml", ".cfg", "entry_points.txt", ".env")
_WHOLE_SUITE = Plan()


class Tester:
    __test__ = False  # for pytest, which would take this for a class of tests

    def __init__(
        self,
        backend: Backend,
        suite: Suite,
        workspaces: Path,
        cancelled: Callable[[], bool] = never,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        self.backend, self.suite, self.workspaces = backend, suite, workspaces
        self.cancelled, self.on_output = cancelled, on_output
        self._spares = Spares(backend, suite, workspaces)

    def with_command(self, command: str) -> "Tester":
        return Tester(self.backend, replace(self.suite, command=command), self.workspaces, self.cancelled)

    def warm(self, tree: Tree, *, wait: bool = False) -> None:
        """Keep a sandbox waiting for runs on trees like this one.

        Its workspace is put right on a thread, which hardly gets a turn beside busy Python code unless one does `wait`.
        """
        spare = self._spares.stock(tree)
        if wait:
            spare.wait(self.cancelled)

    def cool(self, tree: Tree) -> None:
        """The next run is this suite's last, so no sandbox is started after it."""
        self._spares.run_down(tree)

    def run(self, tree: Tree, plan: Plan = _WHOLE_SUITE, *, quiet: bool = False) -> Report:
        """`quiet` keeps the run's output from `on_output`."""
        # A sandbox that was killed from outside, waiting or at work, says nothing about the tree.
        for _ in range(TRIES):
            report, began = self._run_once(tree, plan, quiet)
            if report.exceeded or (began and report.exit_code not in _KILLED):
                break
        if not (began or report.exceeded):
            said = report.output.strip()[-500:]
            raise SandboxError(f"The tests could not be started; they need a working Python 3.8 or later. {said}")
        report.sandbox = self.backend.name
        return report

    def _run_once(self, tree: Tree, plan: Plan, quiet: bool) -> tuple[Report, bool]:
        """The report, and whether the launcher got as far as taking its plan."""
        spare = self._spares.take(tree)
        try:
            workspace, process = spare.ready(self.cancelled)
            outdated = self._is_outdated(workspace, spare.tree, tree)
            if outdated:
                process.kill()
            apply_difference(workspace, spare.tree, tree)
            add_links(workspace, self.suite.environment.links)
            if outdated:
                process = self.backend.start(self.suite.job(workspace, tree))
            result = self._finish(process, plan, quiet)
            began = any(os.path.lexists(scratch_of(workspace) / name) for name in ("plan", "events"))
            return read_report(workspace, tree, result, self.suite.timeout), began
        finally:
            self._spares.replace(spare)

    def _is_outdated(self, workspace: Path, old: Tree, new: Tree) -> bool:
        """Whether what the waiting sandbox has read so far would be different on the new tree."""
        if old == new:
            return False
        words = [word.lstrip("@").partition("::")[0].rstrip("/") for word in self.suite.pytest_words()]
        return (
            self.suite.job(workspace, old) != self.suite.job(workspace, new)
            or any(bool(old.entry(word)) != bool(new.entry(word)) for word in words)
            or (bool(words) and any(path.endswith(_CONFIGURATION) for path, _, _ in new.differences(old)))
        )

    def _finish(self, process: Process, plan: Plan, quiet: bool) -> Result:
        suite = self.suite
        order = asdict(plan) | {"services": list(suite.services), "timeout": suite.timeout}
        seconds = suite.timeout + GRACE_SECONDS + SERVICE_SECONDS * len(suite.services)
        return process.finish(seconds, json.dumps(order).encode(), self.cancelled, None if quiet else self.on_output)
