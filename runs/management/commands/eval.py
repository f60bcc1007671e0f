import json
import sys
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from approvals.commands import save
from approvals.errors import Conflict, Invalid
from approvals.roles import Role, require
from approvals.tokens import terminal_actor
from runs.evaluation import report
from runs.evaluation.evaluation import Evaluation
from runs.evaluation.tasks import Task, chosen, read_tasks
from runs.llm.client import ProviderError
from runs.management.commands.run import interpreter
from runs.management.following import FollowingCommand
from runs.models import Provider
from runs.specs.policy import Policy

# Tasks are small, and a weak model writes loops that never end.
DEFAULTS = {"test_timeout": 20, "plan_approval": False}
FIXED = {"merge": "never"}


class Command(FollowingCommand):
    help = "Take a set of tasks through the whole pipeline, and report how many a model solves."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.epilog = "Repeat a command to go on where it stopped."
        add = parser.add_argument
        add("source", nargs="?", default="bundled", help="`bundled` (the default), `humaneval`, or a folder of tasks")
        add("--tasks", default="0-", metavar="RANGE", help="positions from 0, or names: 0-29,40,two_bugs (all)")
        add("--provider", metavar="NAME", help="the builder (the default provider)")
        add("--max-attempts", type=int, default=5, metavar="N", help="attempts per task (5)")
        add("--no-patterns", action="store_true", help="show the builder no lessons from earlier tasks")
        add("--set", action="append", default=[], metavar="KEY=VALUE", help="any other key of the policy")
        add("--python", default=sys.executable, metavar="PATH", help="runs the tasks' tests (this program's own)")
        add("--out", type=Path, metavar="FOLDER", help="for results.json and report.html (eval-SOURCE)")
        super().add_arguments(parser)

    def handle(self, *args: Any, source: str, **options: Any) -> None:
        actor = terminal_actor()
        require(actor, Role.ADMIN)
        everything = read_tasks(source)
        tasks = {name: everything[name] for name in chosen(list(everything), options["tasks"])}
        given = {"builder": options["provider"], "max_attempts": options["max_attempts"]}
        given |= {"patterns": not options["no_patterns"]} | dict(map(_setting, options["set"]))
        policy, python = Policy.parse(DEFAULTS | given | FIXED), interpreter(options["python"])
        try:
            provider = Provider.named(policy.builder)
        except ProviderError as error:
            raise Invalid(str(error)) from None
        name = source if source in ("bundled", "humaneval") else Path(source).resolve().stem
        described = {"source": name, "model": provider.model, "edit_form": str(provider.edit_form)}
        described |= {key: value for key, value in given.items() if value is not None}
        folder = options["out"] or Path(f"eval-{name}{'' if policy.patterns else '-no-patterns'}")
        try:
            lock = FileLock(folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise Conflict(f"Another evaluation is writing to {folder}. Choose another --out folder.") from None
        except OSError as error:
            raise Invalid(f"Cannot write to {folder} ({error.strerror}). Choose another --out folder.") from None
        with lock:
            evaluation = Evaluation(actor, folder, python, policy, described)
            self._work_through(evaluation, tasks)
            self._report(evaluation, list(tasks), folder)

    def _work_through(self, evaluation: Evaluation, tasks: dict[str, Task]) -> None:
        pending = evaluation.pending(tasks)
        if done := len(tasks) - len(pending):
            self.progress(f"{done} of {len(tasks)} tasks have a result already.")
        for number, name in enumerate(pending, done + 1):
            self.progress(f"\n[{number}/{len(tasks)}] {name}")
            result = evaluation.carry_out(name, tasks[name], lambda run: self.follow(run, evaluation.actor))
            solved = sum(each.solved for key, each in evaluation.results.tasks.items() if key in tasks)
            self.progress(f"[{number}/{len(tasks)}] {name}: {report.verdict(result)}. Solved so far: {solved}.")

    def _report(self, evaluation: Evaluation, names: list[str], folder: Path) -> None:
        results, summary = {name: evaluation.results.tasks[name] for name in names}, evaluation.summary(names)
        save(folder / "report.html", [report.page(evaluation.results.settings, results, summary).encode()])
        if self.as_json:
            tasks = {name: result.model_dump() for name, result in results.items()}
            return self.stdout.write(json.dumps({"summary": summary.model_dump(), "tasks": tasks}, indent=2))
        self.say()
        rows = [(name, report.marks(each), f"{each.tokens:,}", report.verdict(each)) for name, each in results.items()]
        self.table(["Task", "Attempts", "Tokens", "Result"], rows)
        self.say("   ".join(f"{mark} {label}" for mark, _, label in report.legend(results)) + "\n")
        for label, value in summary.lines():
            self.say(f"{label}: {value}")
        return self.say(f"\nThe chart is in {folder / 'report.html'}, and each task's result in {evaluation.file}.")


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or key in FIXED:
        raise Invalid(f"--set: {text} cannot be used. Give KEY=VALUE, such as min_score=8; nothing is ever merged.")
    with suppress(ValueError):
        return key, json.loads(value)
    return key, value
