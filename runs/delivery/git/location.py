"""Where a repository is: a folder on this host, or a URL."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from runs.delivery.errors import RepositoryError
from sandbox.git.command import GitError, run_git

PROTOCOLS = ("https", "http", "ssh", "git")
_SCHEME = re.compile(r"([A-Za-z][\w+.-]*)(://|::)")
_SCP = re.compile(r"(?:[\w.][\w.-]*@)?(?:\w[\w.-]*|\[[\da-fA-F:]+\]):(?!:)")
# Hooks and a file monitor may be scripts in the working tree, which a model may have written.
GUARDS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "core.fsync=committed")


def is_local(location: str) -> bool:
    return not (_SCHEME.match(location) or _SCP.match(location)) or location.startswith("file://")


def locate(location: str) -> str:
    """The root of a local repository, or a URL that is safe to give to git and to store."""
    location = location.strip()
    if not location or location.startswith("-") or re.search(r"[\x00-\x1f\x7f]", location):
        raise RepositoryError("Give the repository as a folder, or as an HTTPS or SSH address.")
    if not is_local(location):
        return _checked_url(location)
    if location.startswith("file://"):
        location = unquote(location.removeprefix("file://"))
    return str(_root(Path(os.path.expanduser(location))))  # noqa: PTH111 (Path's raises on an unknown user)


def _checked_url(url: str) -> str:
    scheme = _SCHEME.match(url)
    if not scheme:
        if re.match(r"[^/@]*:[^/@]*@", url):
            raise _holds_credentials()
        return url
    if scheme[1] not in PROTOCOLS or scheme[2] == "::":
        raise RepositoryError(f"{scheme[0]} addresses are not supported. Use a folder, HTTPS or SSH.")
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or host.startswith("-"):
        raise RepositoryError("The repository's address has no valid host and port. Copy it from `git remote -v`.")
    if parts.password is not None or parts.query or (parts.username and parts.scheme != "ssh"):
        raise _holds_credentials()
    return url


def _holds_credentials() -> RepositoryError:
    return RepositoryError(
        "The repository's address holds credentials or a query, which would be stored. "
        "Remove them, and put the token in an environment variable that the project's token_env names."
    )


def _root(folder: Path) -> Path:
    if not os.path.isdir(folder):  # noqa: PTH112 (Path's raises on a name that is too long)
        raise RepositoryError(f"{folder} is not a folder on this host. Give the path of a git repository.")
    try:
        found = run_git(folder, "rev-parse", "--is-inside-work-tree", "--absolute-git-dir", "--show-cdup")
    except GitError as error:
        if "not a git repository" in str(error):
            raise RepositoryError(f"{folder} is not a git repository. Run `git init` there and commit.") from None
        raise RepositoryError(f"git cannot open {folder}: {one_line(error)}") from None
    except PermissionError:
        raise RepositoryError(f"You may not open {folder}. Check its owner and its permissions.") from None
    inside, git_dir, *up = os.fsdecode(found).splitlines()
    if inside == "true":
        return folder.joinpath(*up).resolve()
    return Path(git_dir).parent if Path(git_dir).name == ".git" else Path(git_dir)


def one_line(error: Exception) -> str:
    """git's complaint, without its hints."""
    lines = (line.strip().removeprefix("fatal: ") for line in str(error).splitlines())
    return " ".join(line for line in lines if line and not line.startswith("hint:"))[:1000]


def branch_ref(branch: str) -> str:
    """The full name, by the rules of git-check-ref-format."""
    if re.search(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[/-]|[/.]$|^@?$", branch):
        raise RepositoryError(f"{branch!r} cannot be the name of a branch. `git branch` lists the names.")
    return f"refs/heads/{branch}"
