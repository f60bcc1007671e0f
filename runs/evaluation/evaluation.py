"""Taking tasks through the engine, one run each. They share a project, so later tasks can learn from earlier ones."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from django.conf import settings
from pydantic import ValidationError

from approvals.commands import save
from approvals.errors import Conflict, Invalid
from approvals.ledger.actors import Actor
from runs.actions.control import cancel
from runs.actions.projects import add_project
from runs.actions.submit import submit
from runs.engine.foreground import attendance, reclaim
from runs.evaluation.grading import grade
from runs.evaluation.results import Result, Results, Summary, summarise
from runs.evaluation.tasks import Task
from runs.models import Project, Run
from runs.models.run import new_run_id
from runs.specs.plans import Plan
from runs.specs.policy import Policy, Setup
from sandbox.git.mirror import Mirror

# A run that ends for one of these says nothing about the model.
OUTSIDE_CAUSES = ("provider_error", "sandbox_error", "repository_error", "preflight_failed", "paused", "cancelled")


class Evaluation:
    def __init__(self, actor: Actor, folder: Path, python: str, policy: Policy, described: dict[str, Any]) -> None:
        self.actor, self.python, self.policy, self.file = actor, python, policy, folder / "results.json"
        self.results = _stored(self.file, described) or Results(settings=described, project=f"eval-{new_run_id()}")
        self.repository = settings.HOME / "evaluations" / f"{self.results.project}.git"

    def pending(self, tasks: Mapping[str, Task]) -> list[str]:
        for name, task in tasks.items():
            if name in self.results.tasks and self.results.digests[name] != _digest(task):
                raise Invalid(f"The task {name} has changed since it was run. Choose another --out folder.")
        return [name for name in tasks if name not in self.results.tasks]

    def carry_out(self, name: str, task: Task, follow: Callable[[str], Run]) -> Result:
        run = self._taken_up(name, task) or self._started(name, task)
        run = follow(run.id)
        if run.reason in OUTSIDE_CAUSES or run.state in Run.ACTIVE:
            raise Conflict(f"{name} could not be run. {run.detail}\nRepeat the command to go on from here.")
        result = self.results.tasks[name] = grade(run, task)
        if run.state == Run.State.WAITING:
            cancel(self.actor, run.id)  # nobody will decide
        del self.results.under_way[name]
        self._save()
        return result

    def summary(self, names: list[str]) -> Summary:
        return summarise([self.results.tasks[name] for name in names], self.policy.max_attempts)

    def _taken_up(self, name: str, task: Task) -> Run | None:
        """The run that was under way, unless going on with it would give the task more attempts than the others."""
        run = Run.objects.filter(pk=self.results.under_way.get(name)).first()
        if run and run.state in Run.LIVE and (run.reason == "paused" or self.results.digests[name] != _digest(task)):
            run = cancel(self.actor, run.id)
        if run is None or run.reason in OUTSIDE_CAUSES or self.results.digests[name] != _digest(task):
            return None
        reclaim(run.id)
        return run

    def _started(self, name: str, task: Task) -> Run:
        branch = f"task-{_digest(task)[:12]}"
        with closing(Mirror(self.repository)) as repository:
            tree = repository.empty_tree().with_files({path: text.encode() for path, text in task.files.items()})
            repository.objects.git("update-ref", f"refs/heads/{branch}", repository.commit(tree, None, name, when=0))
        project = Project.objects.filter(name=self.results.project).first() or add_project(
            self.actor,
            self.results.project,
            str(self.repository),
            Setup(branch=branch, python=self.python),
            self.policy,
        )
        overrides = {"setup": {"branch": branch, "test_command": task.test_command, "python": self.python}}
        run = submit(
            self.actor, project, Plan(goal=task.goal), force=True, overrides=overrides, attended_until=attendance()
        )
        self.results.under_way[name], self.results.digests[name] = run.id, _digest(task)
        self._save()
        return run

    def _save(self) -> None:
        summary = self.summary(list(self.results.tasks)).model_dump()
        save(self.file, [json.dumps({"summary": summary} | self.results.model_dump(), indent=1).encode()])


def _digest(task: Task) -> str:
    return hashlib.sha256(task.model_dump_json(exclude={"solution"}).encode()).hexdigest()


def _stored(file: Path, described: dict[str, Any]) -> Results | None:
    try:
        results = Results.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        raise Invalid(f"{file} is not the result of an evaluation. Choose another --out folder.") from None
    for name in sorted({*described, *results.settings}):
        if (old := results.settings.get(name)) != (new := described.get(name)):
            raise Invalid(f"{file} was made with {name} = {old}, not {new}. Choose another --out folder.")
    return results
