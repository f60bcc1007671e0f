"""Running git."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from git import Git

# With no configuration from outside, no hook, filter or text conversion can run.
ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,  # the user's attributes are read from there, whatever the configuration
    "GIT_DEFAULT_HASH": "sha1",
}
# Set when the platform is itself started from a git hook; they would point every command at that repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
SECONDS = 1800


class GitError(Exception):
    """git refused. The message is fit to show."""


def run_git(
    folder: Path | str,
    *arguments: str,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    allowed: tuple[int, ...] = (0,),
) -> bytes:
    """Standard output, whole. Any exit status but the allowed ones is a GitError."""
    try:
        done = subprocess.run(
            _command(arguments),
            cwd=folder,
            env=_environment() | dict(env or {}),
            input=stdin or b"",
            capture_output=True,
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git gave no answer within {SECONDS} s.") from None
    if done.returncode not in allowed:
        raise GitError(done.stderr.decode(errors="replace").strip() or f"git ended with status {done.returncode}.")
    return done.stdout


def start_git(folder: Path, *arguments: str, keep: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """A git to converse with. It inherits the descriptors in `keep`."""
    pipe = subprocess.PIPE
    return subprocess.Popen(
        _command(arguments), cwd=folder, env=_environment(), stdin=pipe, stdout=pipe, stderr=pipe, pass_fds=keep
    )


def _command(arguments: Sequence[str]) -> list[str]:
    return [Git.GIT_PYTHON_GIT_EXECUTABLE or "git", *arguments]


def _environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
