"""What the tests prove about a patch."""

from typing import Literal

from pydantic import BaseModel

from sandbox.testing.report import Report


class Timing(BaseModel):
    """CPU seconds of the same work on the base and on the patch."""

    base: float
    patch: float
    # True only after re-measuring confirmed it.
    slower: bool = False


class Evidence(BaseModel):
    # failed: a target fails or a test broke. faked: the pass is not real. unproven: nothing broke, nothing shown.
    verdict: Literal["proven", "unproven", "failed", "faked"]
    # The command gave an exit code and no result per test.
    weak: bool = False
    fixed: list[str] = []
    still_failing: list[str] = []
    broken: list[str] = []
    added: list[str] = []
    old_failures: list[str] = []
    flaky: list[str] = []
    # Sentences for a person, who must decide if there is any.
    concerns: list[str] = []
    # For the builder: why the verdict is failed or faked. Holds nothing of hidden tests.
    feedback: str = ""
    timing: Timing | None = None
    report: Report
