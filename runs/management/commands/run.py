import json
import os
import re
import shlex
import shutil
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from approvals.errors import Invalid
from approvals.ledger.actors import Actor
from approvals.roles import Role, require
from approvals.tokens import terminal_actor
from runs.actions.preview import Preview, preview
from runs.actions.projects import add_project
from runs.actions.submit import Duplicate, submit
from runs.delivery.repository import RepositoryError, default_branch, is_local, locate
from runs.engine.foreground import attendance
from runs.llm import client
from runs.management.following import FollowingCommand
from runs.models import Project, Provider, Run
from runs.specs.plans import MOST_BYTES, SUFFIXES, Plan, read_plan
from runs.specs.policy import Policy, Setup
from runs.text import count
from runs.work import mirrors

# Options that set a key of the project's set-up or policy for this run.
SETUP_OPTIONS = ("test_command", "python")
POLICY_OPTIONS = ("agent", "max_attempts", "token_cap")


class Command(FollowingCommand):
    help = "Take one goal from start to finish, here in the terminal."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.epilog = "Exit status: 0 succeeded, 1 failed, 2 bad input, 3 waiting for a person."
        add = parser.add_argument
        add("goal", help="what to do, as text or as a plan file (.yaml, .toml, .json)")
        add("--repo", default=".", metavar="PATH", help="the repository, or its URL (the current folder)")
        add("--test", dest="test_command", metavar="COMMAND", help="runs the tests (detected)")
        add("--python", metavar="PATH", help="an interpreter that can run the tests (an environment is built)")
        add(
            "--target",
            action="append",
            default=[],
            metavar="TEST",
            help="must go from failing to passing (all that fail)",
        )
        add(
            "--include-uncommitted",
            action="store_true",
            help="start from the files as they are; the result stays on a branch",
        )
        add("--agent", metavar="NAME", help="let an outside coding agent build")
        add("--max-attempts", type=int, metavar="N", help="attempts per phase (5)")
        add("--token-cap", type=int, metavar="N", help="tokens for the whole run (150000)")
        add("--dry-run", action="store_true", help="check and estimate, but spend nothing")
        add("--force", action="store_true", help="start even if the same goal is under way or done")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor, plan = terminal_actor(), _plan(options["goal"], options["target"])
        try:
            project, overrides = self._project(actor, options)
            uncommitted = self._uncommitted(project, options["include_uncommitted"])
            if options["dry_run"]:
                return self._dry_run(preview(actor, project, plan, overrides=overrides, uncommitted=uncommitted))
            fields = {"overrides": overrides, "attended_until": attendance()}
            run = submit(actor, project, plan, force=options["force"], uncommitted=uncommitted, **fields)
        except (RepositoryError, client.ProviderError) as error:
            raise Invalid(str(error)) from None
        except Duplicate as duplicate:
            next_step = "resume" if duplicate.run.state in Run.ACTIVE else "show"
            raise Invalid(
                f"{duplicate}".replace(
                    "Use force", f"See `autoplatform {next_step} {duplicate.run.id}`, or use --force"
                )
            ) from None
        self.progress(f"{run} on {project.repo}, branch {run.setup.branch}.")
        return self.follow_and_exit(run.id, actor)

    def _project(self, actor: Actor, options: dict[str, Any]) -> tuple[Project, dict[str, Any]]:
        """The repository's project, which is added if there is none, and what the options change for this run."""
        location = locate(options["repo"])
        setup = {name: options[name] for name in SETUP_OPTIONS if options[name] is not None}
        policy = {name: options[name] for name in POLICY_OPTIONS if options[name] is not None}
        if "python" in setup:
            setup["python"] = interpreter(setup["python"])
        if "agent" in policy:
            policy["agent_command"] = None
        project = Project.objects.filter(repo=location).order_by("id").first()
        rules = Policy.parse((project.version.policy_values if project else {}) | policy)
        Provider.named(rules.builder).endpoint()
        if project is None:
            project = add_project(actor, _free_name(location), location, Setup.parse(setup), Policy(merge="never"))
        if project.version.policy.merge == "never" and is_local(location):
            setup["branch"] = default_branch(location)  # nothing is merged, so follow what is checked out
        before = project.version
        overrides = {
            "setup": {name: value for name, value in setup.items() if before.setup_values.get(name) != value},
            "policy": {name: value for name, value in policy.items() if before.policy_values.get(name) != value},
        }
        Setup.parse(before.setup_values | setup)
        if actor.user and any(overrides.values()):
            require(actor, Role.ADMIN)
        return project, {part: values for part, values in overrides.items() if values}

    def _uncommitted(self, project: Project, include: bool) -> bool:
        names = mirrors.repository_of(project).uncommitted()
        if names:
            listed = ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
            advice = "" if include else " Use --include-uncommitted to take them in."
            self.progress(f"Uncommitted files, {'taken in' if include else 'left out'}: {listed}.{advice}")
        return include and bool(names)

    def _dry_run(self, found: Preview) -> None:
        expected = found.estimate
        if self.as_json:
            self.stdout.write(json.dumps(vars(found) | {"estimate": expected.model_dump(mode="json")}, indent=2))
            return
        money = "no known price" if expected.cost is None else f"${expected.cost:.4f}"
        basis = count(expected.history, "earlier phase") if expected.history else "the size of the first prompt"
        self.say(f"Test command: {found.test_command}")
        self.say("\n  ".join([f"Targets: {len(found.targets)}", *found.targets[:50]]))
        self.say(f"{count(expected.phases, 'phase')}; critical path: {' -> '.join(expected.critical_path)}")
        self.say(f"Estimate, from {basis}: {count(expected.tokens, 'token')}, {money}, {expected.seconds} s.")
        for warning in found.warnings:
            self.say(warning)


def _expanded(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111  (pathlib's raises where "~" names no user, as in "~50% fail")


def _plan(goal: str, targets: list[str]) -> Plan:
    path = _expanded(goal) if len(goal.encode(errors="replace")) < 250 and "\0" not in goal else None
    if path and goal.lower().endswith(SUFFIXES) and (os.path.isfile(path) or not re.search(r"\s", goal)):  # noqa: PTH113
        try:
            with path.open("rb") as file:
                plan = read_plan(path.name, file.read(MOST_BYTES + 1))
        except OSError as error:
            raise Invalid(f"The plan file {goal} cannot be read: {error.strerror}.") from None
        return plan.model_copy(update={"target_tests": [*plan.target_tests, *targets]})
    if path and path.suffix and os.path.isfile(path):  # noqa: PTH113  (pathlib's raises in a folder that is closed)
        raise Invalid(
            f"{goal} is a file, but a plan's name ends in {', '.join(SUFFIXES)}. "
            f'To make its text the goal, give "$(cat {shlex.quote(str(path))})".'
        )
    return Plan.parse({"goal": goal, "target_tests": targets})


def interpreter(name: str) -> str:
    if not (found := shutil.which(_expanded(name))):
        raise Invalid(f"--python: {name} is not a program. Give the path of an interpreter, such as .venv/bin/python.")
    return os.path.abspath(found)  # noqa: PTH100  (resolving would follow the link out of its virtual environment)


def _free_name(location: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9._-]+", "-", location.rstrip("/").rpartition("/")[2].removesuffix(".git")).strip("._-")[
        :90
    ]
    taken = set(Project.objects.filter(name__startswith=stem).values_list("name", flat=True))
    names = (f"{stem or 'project'}{f'-{number}' if number > 1 else ''}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
