"""What an evaluation found, as it is kept in results.json."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from runs.learning.statistics import wilson


class Step(BaseModel):
    """One attempt."""

    number: int
    outcome: str
    error_class: str
    tokens: int
    seconds: float
    # The pattern that it was shown.
    pattern: int | None


class Result(BaseModel):
    run: str
    # The gate accepted a patch; and that patch passed the held-out tests too, where the task has any.
    accepted: bool
    solved: bool
    # The attempt that solved it.
    solved_at: int | None
    # Whether the first patch passed the deciding tests, whatever the gate made of it.
    first_patch_passes: bool
    reason: str
    tokens: int
    seconds: float
    attempts: list[Step]


class Results(BaseModel):
    # All that must stay the same for results to be comparable.
    settings: dict[str, Any]
    project: str
    # Runs that were started and have no result yet, by task.
    under_way: dict[str, str] = {}
    # Of each task as it was when it was run.
    digests: dict[str, str] = {}
    tasks: dict[str, Result] = {}


class Summary(BaseModel):
    tasks: int
    # Tasks solved within 1, 2 ... attempts.
    solved_within: list[int]
    first_patch_passes: int
    accepted_but_wrong: int
    fakes_stopped: int
    shown_a_lesson: int
    # Everything spent, on unsolved tasks too, over the tasks solved.
    tokens_per_solved: int | None
    seconds_per_solved: float | None

    def lines(self) -> list[tuple[str, str]]:
        first, last = self.solved_within[0], self.solved_within[-1]
        spent = f"{self.tokens_per_solved:,} tokens, {self.seconds_per_solved:g} s" if last else "none was solved"
        return [
            ("Solved at the first try", self._share(first)),
            *([(f"Solved within {len(self.solved_within)}", self._share(last))] if self.solved_within[1:] else []),
            ("First patch passes, gate aside", self._share(self.first_patch_passes)),
            ("Accepted, but fails held-out tests", str(self.accepted_but_wrong)),
            ("Faked passes stopped", str(self.fakes_stopped)),
            ("Tasks shown a lesson", str(self.shown_a_lesson)),
            ("Per solved task", spent),
        ]

    def _share(self, count: int) -> str:
        low, high = wilson(count, self.tasks)
        return f"{count} of {self.tasks} ({count / self.tasks:.0%}; 95% interval {low:.0%} to {high:.0%})"


def summarise(results: Sequence[Result], max_attempts: int) -> Summary:
    solved = [min(result.solved_at, max_attempts) for result in results if result.solved_at]
    return Summary(
        tasks=len(results),
        solved_within=[sum(at <= number for at in solved) for number in range(1, max_attempts + 1)],
        first_patch_passes=sum(result.first_patch_passes for result in results),
        accepted_but_wrong=sum(result.accepted and not result.solved for result in results),
        fakes_stopped=sum(step.outcome == "faked" for result in results for step in result.attempts),
        shown_a_lesson=sum(any(step.pattern for step in result.attempts) for result in results),
        tokens_per_solved=round(sum(result.tokens for result in results) / len(solved)) if solved else None,
        seconds_per_solved=round(sum(result.seconds for result in results) / len(solved), 1) if solved else None,
    )
