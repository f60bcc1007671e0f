"""Running one of the policy's deployment commands, on the host."""

import mmap
import os
import subprocess
from typing import BinaryIO

from runs.delivery.deploy.target import DeployError, Target, Version

ALWAYS_PASSED = ("PATH", "HOME", "USER", "LANG", "TZ", "XDG_RUNTIME_DIR")
TAIL_BYTES = 1500


def run_command(target: Target, label: str, command: str, version: Version, **variables: str) -> None:
    """What it starts may outlive it and the worker: it has a session of its own, and writes to a file, not a pipe.

    So does the command itself when a worker is killed. It keeps its own time limit, and the next waits for its end.
    """
    if missing := [name for name in target.pass_env if name not in os.environ]:
        raise DeployError(f"pass_env names {missing[0]}, which is not set where the workers run.")
    env = {name: os.environ[name] for name in (*ALWAYS_PASSED, *target.pass_env) if name in os.environ}
    env |= {"VERSION": version.name, "COMMIT": version.commit, **variables}
    turn = ["flock", "--close", str(version.folder.parent / "commands.lock")]
    limit = ["timeout", "--kill-after=5", str(target.command_seconds)]
    with version.folder.with_suffix(".log").open("a+b") as log:
        start = log.tell()
        status = subprocess.run(
            [*turn, *limit, "sh", "-c", command],
            cwd=version.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ).returncode
        # A server may print a value at any time, so only what is there before the masking can be reported.
        end = log.seek(0, os.SEEK_END)
        _overwrite(log, [os.fsencode(env[name]) for name in target.pass_env if env[name]])
        if status == 0:
            return
        output = log.read(end - log.seek(min(end, max(start, end - TAIL_BYTES))))
    how = f"ended with status {status}"
    if status == 124:
        how = f"did not return within {target.command_seconds:g} s (a server must be left in the background)"
    raise DeployError(f"The {label} command {how}. {output.decode(errors='replace')}".strip())


def _overwrite(log: BinaryIO, secrets: list[bytes]) -> None:
    """In place, as a server may still be appending. A filter in a pipe would take the server down when it died."""
    if not secrets or not log.seek(0, os.SEEK_END):
        return
    with mmap.mmap(log.fileno(), 0) as text:
        for secret in sorted(secrets, key=len, reverse=True):
            end = 0
            while (at := text.find(secret, end)) >= 0:
                end = at + len(secret)
                text[at:end] = b"*" * len(secret)
