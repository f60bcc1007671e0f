"""Turns what a run left in its scratch folder into a report. All of it was written by untrusted code."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from sandbox.backends.protocol import MIB, Result
from sandbox.git.tree import Tree
from sandbox.testing.junit import read_junit
from sandbox.testing.report import COMMAND, CRASH, HANG, NOT_RUN, Case, Failure, Report
from sandbox.testing.suite import JUNIT
from sandbox.testing.tracebacks import failure_in, frames_in
from sandbox.workspace import scratch_of

MOST_BYTES = 256 * MIB
NO_TESTS = 5
_RANK = {"skipped": 0, "passed": 1, "failed": 2}


class _Event(BaseModel):
    """There are two for each test, and a factory is much quicker than the copying of a default."""

    kind: str
    pid: int = 0
    runner: Literal["pytest", "unittest"] = "pytest"
    name: str = ""
    path: str = ""
    file: bool = False
    case: Case | None = None
    tests: dict[str, str] = Field(default_factory=dict)
    noticed: bool = False
    passed: bool = False
    replaced: dict[str, str] = Field(default_factory=dict)
    text: str = ""
    at: float = 0


def read_report(workspace: Path, tree: Tree, result: Result, timeout: float) -> Report:
    reader = _Reader(workspace, tree, result, timeout)
    for line in reader.lines(scratch_of(workspace) / "events"):
        with suppress(ValueError):
            reader.take(_Event.model_validate_json(line))
    return reader.conclude()


class _Reader:
    def __init__(self, workspace: Path, tree: Tree, result: Result, timeout: float) -> None:
        self.workspace, self.tree, self.timeout = workspace, tree, timeout
        self.report = Report(
            runner="exit-code",
            exit_code=result.exit_code,
            exceeded=result.exceeded,
            output=self._relative(result.output),
            seconds=result.seconds,
            cpu_seconds=result.cpu_seconds,
        )
        self.running: dict[int, _Event] = {}
        self.chosen: dict[str, str] | None = None
        self.files: dict[str, None] = {}
        self.stopped_at = 0.0

    def lines(self, path: Path) -> Iterator[str]:
        """Nothing unless it is a plain file: a link could lead to the host's files, and a pipe could block."""
        with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:  # noqa: PTH123
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size <= MOST_BYTES:
                yield from (self._relative(line.decode(errors="replace")) for line in file)

    def take(self, event: _Event) -> None:
        report = self.report
        if event.kind in ("result", "chosen", "repeat", "end"):
            self.running.pop(event.pid, None)
        report.replaced |= event.replaced
        match event.kind:
            case "begin":
                report.runner = event.runner
            case "start":
                self.running[event.pid] = event
                self.files |= {event.path: None} if event.file else {}
            case "chosen":
                self.chosen = (self.chosen or {}) | event.tests
            case "result" if event.case:
                self._record(event.name, event.case)
            case "planted":
                report.planted.append(event.noticed)
            case "repeat":
                report.repeats.setdefault(event.name, []).append(event.passed)
            case "lenient":
                report.lenient[event.name] = event.path
            case "timeout":
                report.exceeded, self.stopped_at = "time", event.at
            case "problem":
                report.problem = event.text

    def conclude(self) -> Report:
        report = self.report
        if report.runner == "exit-code" and (cases := read_junit(self._junit_documents(), self.tree)):
            report.runner, report.cases = "junit", cases
        for pid, event in self.running.items():
            seconds = max(self.stopped_at - event.at, 0) if self.stopped_at else report.seconds
            self._record(
                event.name, Case(outcome="failed", path=event.path, failure=self._ending(pid), seconds=seconds)
            )
        not_run = Failure(exception=NOT_RUN, message="The run ended before this test.")
        for name, path in (self.chosen or {}).items():
            if name not in report.cases:
                report.cases[name] = Case(outcome="failed", path=path, failure=not_run)
        if report.runner == "pytest" and self.chosen is not None:
            report.files = list(self.files | dict.fromkeys(case.path for case in report.cases.values()))
        self._judge_command()
        return report

    def _judge_command(self) -> None:
        report = self.report
        found_none = report.runner != "exit-code" and report.exit_code == NO_TESTS and not report.having("passed")
        if (report.exceeded or (report.exit_code and not found_none)) and not report.having("failed"):
            told = report.problem or report.output or f"It ended with status {report.exit_code} and said nothing."
            failure = self._ending(None) if report.exceeded else failure_in(told, self.tree)
            report.cases[COMMAND] = Case(outcome="failed", failure=failure, seconds=report.seconds)
        elif report.runner == "exit-code":
            report.cases[COMMAND] = Case(outcome="passed", seconds=report.seconds, cpu_seconds=report.cpu_seconds)

    def _record(self, name: str, case: Case) -> None:
        if case.outcome == "failed" and case.failure and not case.failure.frames:
            # unittest gives an import's error as text.
            told = failure_in(case.failure.message, self.tree)
            if told.frames and case.failure.exception in ("", "ImportError"):
                case.failure = told
        known = self.report.cases.get(name)
        if known is None or _RANK[case.outcome] > _RANK[known.outcome]:
            self.report.cases[name] = case

    def _ending(self, pid: int | None) -> Failure:
        """Why a process stopped in the middle of its work."""
        report = self.report
        if report.exceeded == "time":
            dumps = sorted(scratch_of(self.workspace).glob(f"stack.{pid or '*'}"))[:100]
            stack = "".join(line for dump in dumps for line in self.lines(dump))
            message = f"It hangs: it was still running when the time limit of {self.timeout:g} s ran out."
            return Failure(exception=HANG, message=message, frames=frames_in(stack, self.tree, innermost_first=True))
        if report.exceeded:
            return Failure(exception=CRASH, message=f"It was stopped at the sandbox's limit on {report.exceeded}.")
        frames = frames_in(report.output.partition("Fatal Python error")[2], self.tree, innermost_first=True)
        message = f"The test process ended here, with status {report.exit_code}, before a result was reported."
        return Failure(exception=CRASH, message=message, frames=frames)

    def _junit_documents(self) -> Iterator[str]:
        path = scratch_of(self.workspace) / JUNIT
        files = sorted(path.glob("*.xml")) if path.is_dir() and not path.is_symlink() else [path]
        return ("".join(self.lines(file)) for file in files)

    def _relative(self, text: str) -> str:
        return text.replace(f"file://{self.workspace}/", "").replace(f"{self.workspace}/", "")
