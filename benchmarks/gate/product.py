"""Sends one patch through the whole product, under the default policy with `merge = "auto"`."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gate.replies import reply
from runs.models import Attempt, Run
from runs.specs.policy import Policy
from tests.support.platform import Platform
from tests.support.repos import Repo

GOAL = "Make the failing tests pass."


@dataclass(frozen=True)
class Result:
    # "merged", "asked a person", or the outcome of the attempt that was sent back.
    fate: str
    why: str = ""


def send(
    platform: Platform,
    base: Mapping[str, str | bytes],
    patch: Mapping[str, str | None],
    command: str,
    policy: Mapping[str, Sequence[str]],
) -> Result:
    """The builder hands over if its patch is sent back."""
    before = {path: text.decode() if isinstance(text := base.get(path, ""), bytes) else text for path in patch}
    with tempfile.TemporaryDirectory() as folder, platform.model(reply(before, patch), "HANDOVER: No idea.") as model:
        repo = Repo(Path(folder, "repo"), base)
        setup = {"test_command": command}
        run = platform.build(repo, model, GOAL, setup=setup, max_attempts=Policy().max_attempts, **policy)
        if repo.tip() == repo.start:
            return _held(run)
        names = repo.names()
        merged = {path: repo.read(path) if path in names else None for path in patch}
        altered = [path for path in patch if _lines(merged[path]) != _lines(patch[path])]
        return Result("merged wrongly", ", ".join(altered)) if altered else Result("merged")


def _lines(text: str | None) -> list[str] | None:
    """Edits keep a file's line ends, and its lack of a last one."""
    return None if text is None else text.splitlines()


def _held(run: Run) -> Result:
    attempt = Attempt.objects.filter(phase__run=run).order_by("id").first()
    if attempt is None or attempt.outcome == Attempt.Outcome.UNUSABLE:
        return Result("never judged", attempt.feedback if attempt else run.detail)
    if attempt.outcome != Attempt.Outcome.ACCEPTED:
        return Result(f"sent back: {attempt.outcome}", attempt.feedback)
    if run.state != Run.State.WAITING:
        return Result("never judged", run.detail)
    return Result("asked a person", " ".join(run.assessment["verdict"]["reasons"]))
