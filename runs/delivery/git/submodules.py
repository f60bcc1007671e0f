"""Fetching the commits of submodules into the project's own mirror.

.gitmodules is the repository's content, so it never chooses a folder on this host. A checkout gives the submodules
that its owner has initialised in it; any other repository gives those with a network address.
"""

import os
import posixpath
import re
from pathlib import Path

from runs.delivery.errors import RepositoryError
from runs.delivery.git.local import Local
from runs.delivery.git.location import is_local, locate
from runs.delivery.git.remote import Remote
from sandbox.git.command import GitError
from sandbox.git.mirror import Mirror
from sandbox.git.tree import SUBMODULE

DEPTH = 8


def fetch_submodules(mirror: Mirror, commit: str, parent: Local | Remote, depth: int = DEPTH) -> bool:
    """Whether all of them came. One that cannot is left empty, as in a clone, and is tried again next time."""
    tree = mirror.tree(commit)
    done = mirror.path / f"submodules-{commit}"
    if ".gitmodules" not in tree or done.exists() or not depth:
        return True
    complete = True
    for path, url in _declared(mirror, commit):
        entry = tree.entry(path)
        if entry is None or entry.mode != SUBMODULE:
            continue
        try:
            source = _source(parent, path, url)
            source.fetch(mirror, entry.id)
            complete &= fetch_submodules(mirror, entry.id, source, depth - 1)
        except (GitError, RepositoryError):
            complete = False
    if complete:
        done.touch()
    return complete


def _declared(mirror: Mirror, commit: str) -> list[tuple[str, str]]:
    options = ["--no-includes", "-z", "--blob", f"{commit}:.gitmodules", "--list"]
    rows = os.fsdecode(mirror.objects.git("config", *options, allowed=(0, 128))).split("\0")
    values = {key: value for key, _, value in (row.partition("\n") for row in rows)}
    return [
        (path, values.get(key.removesuffix("path") + "url", ""))
        for key, path in values.items()
        if re.fullmatch(r"submodule\..+\.path", key)
    ]


def _source(parent: Local | Remote, path: str, url: str) -> Local | Remote:
    if isinstance(parent, Local) and parent.checked_out:
        folder = parent.path / path
        if folder.resolve() != Path(parent.path.resolve(), path) or not (folder / ".git").exists():
            raise RepositoryError(f"The submodule {path} is not initialised.")
        return Local(folder)
    if isinstance(parent, Remote) and url.startswith(("./", "../")):
        host, folder_name = _split(parent.url)
        url = host + posixpath.normpath(posixpath.join(folder_name, url))
    if is_local(url):
        raise RepositoryError(f"The submodule {path} has no network address.")
    same_host = isinstance(parent, Remote) and _split(parent.url)[0] == _split(url)[0]
    return Remote(locate(url), parent.token_env if isinstance(parent, Remote) and same_host else "")


def _split(url: str) -> tuple[str, str]:
    host = re.match(r"\w+://[^/]*|[^:]*:", url)
    return url[: host.end() if host else 0], url[host.end() if host else 0 :]
