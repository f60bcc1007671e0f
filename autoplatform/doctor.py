"""What `doctor` looks at. A check returns what it found, or raises a sentence with the remedy.

To add one, write its function and name it in CHECKS.
"""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django import db
from django.conf import settings
from django.core.management import CommandError
from django.utils import timezone

from autoplatform import variables
from autoplatform.database import explain, prepare_database
from runs.coding.agents.agent import Agent, installed_presets
from runs.delivery.errors import RepositoryError
from runs.effects.live_checks import live_checks
from runs.llm.client import ProviderError, check
from runs.models import Project, Provider, StopSwitch, WorkerHost
from runs.state.leases import LEASED, claimable
from sandbox.backends.choose import choose_backend
from sandbox.backends.protocol import SandboxError
from sandbox.git.command import GitError, run_git
from sandbox.services import ServiceError

OLDEST_GIT = (2, 38)  # for merge-tree --write-tree
LEAST_FREE_BYTES = 2**30
OVERDUE = timedelta(minutes=1)


class Problem(Exception):
    """Runs will fail until this is mended."""


class Advice(Exception):
    """Worth knowing, but nothing is broken."""


@dataclass(frozen=True)
class Finding:
    subject: str
    status: str  # ok, note or FAILED
    text: str

    @property
    def failed(self) -> bool:
        return self.status == "FAILED"


def git() -> str:
    version = run_git(settings.HOME, "--version").decode().strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise Problem(f"{version} is too old. Install git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or newer.")
    return version


def sandbox() -> str:
    if sys.platform != "linux":
        raise Problem("The sandboxes need Linux. Elsewhere, use WSL2 or a virtual machine.")
    backend = choose_backend()
    if backend.name == "landlock":
        raise Advice("landlock. Tests that need loopback or multiprocessing need bubblewrap: apt install bubblewrap.")
    return backend.name


def home() -> str:
    free = shutil.disk_usage(settings.HOME).free
    if free < LEAST_FREE_BYTES:
        raise Problem(f"{settings.HOME} has {free // 2**20} MB free. Free at least 1 GB, or move AUTOPLATFORM_HOME.")
    return f"{settings.HOME}, {free // 2**30} GB free"


def database() -> str:
    prepare_database()
    return f"{db.connection.display_name}, {db.connection.settings_dict['NAME']}"


def workers() -> str:
    if switch := StopSwitch.objects.first():
        raise Advice(f"{switch.actor_name} has stopped all work. Nothing runs until an admin lifts the stop.")
    if hosts := sorted(WorkerHost.alive().values_list("name", flat=True)):
        return f"running on {', '.join(hosts)}"
    if any(claimable(model).filter(due_at__lt=timezone.now() - OVERDUE).exists() for model in LEASED):
        raise Problem("Work is waiting and no worker takes it. Start `autoplatform serve` or `autoplatform worker`.")
    raise Advice("None are running. `autoplatform serve` starts them; `autoplatform run` needs none.")


def provider(name: str | None) -> str:
    found = Provider.named(name)
    check(found.endpoint())
    return f"{found.model} at {found.base_url}"


def no_provider() -> str:
    raise Advice("None yet, so only the demo can run. Set OPENAI_API_KEY and AUTOPLATFORM_MODEL, or add a provider.")


def agent(name: str, in_use: bool) -> str:
    try:
        Agent.named(name, settings.HOME / "environments").try_out(choose_backend())
    except SandboxError as problem:
        raise (Problem if in_use else Advice)(str(problem)) from None
    return "starts in the sandbox"


CHECKS = (git, sandbox, home, database)
CHECKS_THAT_NEED_THE_DATABASE = (workers,)


def examine() -> Iterator[Finding]:
    for each in CHECKS:
        yield (finding := _try(each.__name__, each))
        if each is database and finding.failed:
            return
    for each in CHECKS_THAT_NEED_THE_DATABASE:
        yield _try(each.__name__, each)
    names: list[str | None] = list(Provider.objects.order_by("name").values_list("name", flat=True))
    if "default" not in names and (variables.text("OPENAI_API_KEY") or variables.text("OPENAI_BASE_URL")):
        names.insert(0, None)
    for name in names:
        yield _try(f"provider {name or 'default'}", partial(provider, name))
    if not names:
        yield _try("providers", no_provider)
    in_use = {name for project in Project.objects.select_related("current") if (name := project.version.policy.agent)}
    for preset in sorted({*in_use, *installed_presets()}):
        yield _try(f"agent {preset}", partial(agent, preset, preset in in_use))
    for subject, look in live_checks():
        yield _try(subject, look)


def _try(subject: str, look: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", look())
    except Advice as advice:
        return Finding(subject, "note", str(advice))
    except (Problem, CommandError, GitError, SandboxError, ProviderError, RepositoryError, ServiceError) as problem:
        return Finding(subject, "FAILED", str(problem))
    except db.Error as error:
        return Finding(subject, "FAILED", explain(error))
