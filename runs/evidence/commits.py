"""From a commit to the run that made it."""

import re
from contextlib import suppress
from pathlib import Path

from django.db.models import Q, QuerySet

from approvals.errors import Invalid
from runs.models import Delivery, Pack, Run
from sandbox.git.command import GitError, run_git


def with_commit(runs: QuerySet[Run], commit: str) -> QuerySet[Run]:
    """The runs that made or delivered a commit, which may be an attempt's. The id may be cut short."""
    commit = commit.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{7,40}", commit):
        raise Invalid("commit: give 7 to 40 hexadecimal digits.")
    # A range uses the index on either database, where LIKE does not.
    named = Q(commit__range=(commit.ljust(40, "0"), commit.ljust(40, "f")))
    makers = (model._default_manager.filter(named).values_list("run") for model in (Pack, Delivery))
    return runs.filter(pk__in=[run for (run,) in Run.objects.filter(named).values_list("pk").union(*makers)])


def find_runs(name: str, folder: Path) -> list[Run]:
    """By a run's id, a commit's id, or a revision of the repository in the folder. The oldest comes first.

    A commit's trailer counts for nothing: anyone can write one.
    """
    runs = Run.objects.select_related("project", "version").order_by("id")
    if found := list(runs.filter(pk=name)) if name.isalnum() else []:
        return found
    with suppress(GitError):
        name = run_git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode()
    try:
        return list(with_commit(runs, name))
    except Invalid:
        return []
