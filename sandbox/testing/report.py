"""What one run of a test command showed, whichever runner produced it."""

from typing import Literal

from pydantic import BaseModel, Field

from sandbox.testing.inside.autoplatform_probe.names import COMMAND as COMMAND

Outcome = Literal["passed", "failed", "skipped"]
# Values of `Failure.exception` that no runner raised.
HANG, CRASH, NOT_RUN = "Hang", "Crash", "NotRun"


class Frame(BaseModel):
    """A stack frame inside the project. The path is relative to its root."""

    path: str
    line: int
    function: str = ""
    source: str = ""


class Failure(BaseModel):
    exception: str = ""
    message: str = ""
    # Outermost first.
    frames: list[Frame] = []
    # The folder and file that raised, in the project or not.
    origin: str = ""


class Case(BaseModel):
    """One test, or one file that could not be collected."""

    outcome: Outcome
    path: str = ""
    # For a skipped test, what raised the skip.
    failure: Failure | None = None
    # In a traced run: the first line of each function that the test called, by file.
    ran: dict[str, list[int]] = Field(default_factory=dict)
    seconds: float = 0
    cpu_seconds: float = 0


class Report(BaseModel):
    runner: Literal["pytest", "unittest", "junit", "exit-code"]
    cases: dict[str, Case] = {}
    exit_code: int = 0
    # "time", "memory", "processes" or "disk" where a limit ended the command.
    exceeded: str = ""
    output: str = ""
    seconds: float = 0
    cpu_seconds: float = 0
    sandbox: str = ""
    # Why the command was never started.
    problem: str = ""
    # The files that pytest looked for tests in; None unless it got through them all.
    files: list[str] | None = None
    # Whether each planted test was reported as failing, as it must be.
    planted: list[bool] = []
    # Whether tests passed when they were run again in the same process.
    repeats: dict[str, list[bool]] = {}
    # Parts of the runner that were swapped, and the project's file that supplied each stand-in.
    replaced: dict[str, str] = {}
    # Classes whose objects are equal to everything, and the file that returned one.
    lenient: dict[str, str] = {}
    # Tests that were seen both to pass and to fail.
    flaky: list[str] = []
    # The output and the failures come from a run that could not read the hidden tests.
    concealed: bool = False

    def having(self, outcome: Outcome) -> list[str]:
        return [name for name, case in self.cases.items() if case.outcome == outcome]
