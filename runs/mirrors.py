"""This host's mirrors, and the packs from which any host can rebuild a run's commits."""

import hashlib
from functools import lru_cache

from django.conf import settings

from runs.delivery.repository import Repository, RepositoryError
from runs.models import Artifact, Pack, Project, Run
from sandbox.git.mirror import Mirror
from sandbox.git.tree import Tree


@lru_cache(maxsize=16)
def _open(location: str) -> Mirror:
    return Mirror(settings.HOME / "mirrors" / f"{hashlib.sha256(location.encode()).hexdigest()[:20]}.git")


def repository_of(project: Project) -> Repository:
    if not _open(project.repo).path.exists():  # caches may be deleted at any time
        _open.cache_clear()
    return Repository(project.repo, _open(project.repo), project.token_env)


def keep(run: Run, mirror: Mirror, commit: str, parent: str) -> None:
    Pack.objects.create(run=run, commit=commit, artifact=Artifact.store(mirror.pack(commit, parent)))


def tree_of(run: Run, repository: Repository, commit: str) -> Tree:
    mirror = repository.mirror
    if not mirror.has(commit):
        repository.fetch(run.setup.branch)
        for pack in Pack.objects.filter(run__in=[run.id, run.replay_of_id or run.id]).order_by("id").iterator():
            if not mirror.has(pack.commit):
                mirror.unpack(pack.artifact.data)
        if not mirror.has(commit):
            raise RepositoryError(f"Commit {commit[:10]} is no longer in {run.project.repo}. Submit the goal again.")
    return mirror.tree(commit)
