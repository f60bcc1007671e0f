"""This host's mirrors, and the packs from which any host can rebuild a run's commits."""

import hashlib
import threading

from django.conf import settings

from runs.delivery.repository import Repository, RepositoryError
from runs.models import Artifact, Pack, Project, Run
from sandbox.git.mirror import Mirror
from sandbox.git.tree import Tree

MOST_OPEN = 16
# By location, the most recently used last. Each holds a git process.
_open: dict[str, Mirror] = {}
_lock = threading.Lock()


def repository_of(project: Project) -> Repository:
    with _lock:
        mirror = _open.pop(project.repo, None)
        if mirror and not mirror.path.exists():  # caches may be deleted at any time
            mirror.close()
            mirror = None
        name = hashlib.sha256(project.repo.encode()).hexdigest()[:20]
        _open[project.repo] = mirror = mirror or Mirror(settings.HOME / "mirrors" / f"{name}.git")
        if len(_open) > MOST_OPEN:
            _open.pop(next(iter(_open))).close()
    return Repository(project.repo, mirror, project.token_env)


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
