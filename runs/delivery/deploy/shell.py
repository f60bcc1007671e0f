"""Running one of the policy's deployment commands, on the host."""

import os
import subprocess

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
        if status == 0:
            return
        secrets = sorted((os.fsencode(env[name]) for name in target.pass_env if env[name]), key=len, reverse=True)
        log.seek(max(start, log.seek(0, os.SEEK_END) - TAIL_BYTES - sum(map(len, secrets))))
        output = log.read()
    for secret in secrets:
        output = output.replace(secret, b"*" * len(secret))
    how = f"ended with status {status}"
    if status == 124:
        how = f"did not return within {target.command_seconds:g} s (a server must be left in the background)"
    raise DeployError(f"The {label} command {how}. {output[-TAIL_BYTES:].decode(errors='replace')}".strip())
