"""The failures that work is expected to meet, as the reasons that a run or phase ends with."""

from collections.abc import Callable
from typing import TypeVar

from runs.coding.proof.baseline import BaselineError
from runs.delivery.repository import RepositoryError
from runs.engine.recovery import disk_is_full
from runs.llm.client import ProviderError
from runs.state.budget import BudgetExhausted
from runs.state.leases import LeaseLost
from runs.state.lifecycle import mark_interrupted
from runs.state.outcomes import Fail
from runs.work.workbench import Workbench
from sandbox.backends.protocol import Cancelled, SandboxError

Result = TypeVar("Result")
REASONS: dict[type[Exception], str] = {
    BudgetExhausted: "budget_exhausted",
    ProviderError: "provider_error",
    BaselineError: "preflight_failed",
    SandboxError: "sandbox_error",
    RepositoryError: "repository_error",
}


def guarded(bench: Workbench, step: Callable[[], Result], *, timed: bool = True) -> Result | Fail:
    try:
        try:
            if timed:
                bench.check_time()
            return _with_second_chance(bench, step)
        except Cancelled:
            bench.check_time()
            raise LeaseLost from None
    except tuple(REASONS) as error:
        if bench.lease and disk_is_full():
            raise  # the work goes on when there is room
        return Fail(next(reason for kind, reason in REASONS.items() if isinstance(error, kind)), str(error))


def _with_second_chance(bench: Workbench, step: Callable[[], Result]) -> Result:
    """git also fails when it is killed or loses its connection. Every step is safe to repeat, as recovery does."""
    try:
        return step()
    except RepositoryError:
        if bench.lease:
            with bench.lease.writing() as row:
                mark_interrupted(row)
        return step()
