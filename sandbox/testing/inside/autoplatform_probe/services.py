"""Starting what the tests depend on, such as a database."""

from __future__ import annotations

import contextlib
import os
import subprocess
import time

from .startup import NESTED, SCRATCH

START_SECONDS = 60
QUIET_SECONDS = 0.6


def start_services(commands: list[str], shell: str) -> str:
    """Start each in turn. Returns what went wrong, if anything did."""
    for number, command in enumerate(commands):
        with open(f"{SCRATCH}/service.{number}", "a+b") as log:
            service = subprocess.Popen(
                [shell, "-c", command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, NESTED: "1"},
                start_new_session=True,
            )
            _await_ready(service)
            if service.returncode:
                log.seek(max(0, os.fstat(log.fileno()).st_size - 1000))
                said = log.read().decode(errors="replace").strip()
                return f"The service `{command}` ended with status {service.returncode}: {said}"
    return ""


def _await_ready(service: subprocess.Popen[bytes]) -> None:
    """A service is ready when its command has returned or, if it stays in the foreground, has gone quiet."""
    started = active = time.monotonic()
    seen: set[int] = set()
    while service.poll() is None and time.monotonic() < min(started + START_SECONDS, active + QUIET_SECONDS):
        time.sleep(0.02)
        members = _members(service.pid)
        if any(members.values()) or not seen.issuperset(members):
            active = time.monotonic()
        seen.update(members)


def _members(session: int) -> dict[int, bool]:
    """The processes of a session, and whether each is still on its way somewhere."""
    members = {}
    with contextlib.suppress(OSError):
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
                name, _, rest = file.read().rpartition(b") ")
                state, _, _, owner = rest.split()[:4]
                if int(owner) == session:
                    members[int(pid)] = state in (b"R", b"D") or name.endswith(b"(sleep")
    return members
