"""Runs a project's tests on a tree, in a sandbox that serves no other run."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from sandbox.backends.protocol import Backend, Process, Result, never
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

    def warm(self, tree: Tree) -> None:
        """Keep a sandbox waiting for runs on trees like this one. Returns at once."""
        self._spares.stock(tree)

    def run(self, tree: Tree, plan: Plan = _WHOLE_SUITE, *, quiet: bool = False) -> Report:
        """`quiet` keeps the run's output from `on_output`."""
        spare = self._spares.take(tree)
        try:
            workspace, process = spare.ready(self.cancelled)
            outdated = self._is_outdated(workspace, spare.tree, tree)
            if outdated:
                process.kill()
            apply_difference(workspace, spare.tree, tree)
            add_links(workspace, self.suite.environment.links)
            result = None if outdated else self._finish(process, plan, quiet)
            # With no plan written, the spare had died while it waited.
            if result is None or not (result.exceeded or (scratch_of(workspace) / "plan").exists()):
                result = self._finish(self.backend.start(self.suite.job(workspace, tree)), plan, quiet)
            report = read_report(workspace, tree, result, self.suite.timeout)
        finally:
            self._spares.replace(spare)
        report.sandbox = self.backend.name
        return report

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
