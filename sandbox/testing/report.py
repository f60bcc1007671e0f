"""What one run of a test command showed, whichever runner produced it."""

from typing import Literal

from pydantic import BaseModel

Outcome = Literal["passed", "failed", "skipped"]


class Frame(BaseModel):
    """A stack frame inside the project. The path is relative to its root."""

    path: str
    line: int
    function: str = ""
    source: str = ""


class Failure(BaseModel):
    exception: str = ""
    message: str = ""
    frames: list[Frame] = []


class Case(BaseModel):
    """One test, or one file that could not be collected."""

    outcome: Outcome
    path: str = ""
    failure: Failure | None = None


class Report(BaseModel):
    runner: Literal["pytest", "unittest", "junit", "exit-code"]
    cases: dict[str, Case] = {}
    exit_code: int = 0
    # "time", "memory" or "disk" where a limit ended the command.
    exceeded: str = ""
    output: str = ""
    seconds: float = 0
    cpu_seconds: float = 0

    def having(self, outcome: Outcome) -> list[str]:
        return [name for name, case in self.cases.items() if case.outcome == outcome]
