"""What every sandbox backend offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

MIB = 1024 * 1024


class SandboxError(Exception):
    """The sandbox or its environment could not be set up. The message gives the remedy."""


class Cancelled(Exception):
    """The caller no longer wants the result; the sandbox is already dead."""


def never() -> bool:
    return False


@dataclass(frozen=True)
class Limits:
    memory_bytes: int = 4096 * MIB
    processes: int = 512
    disk_bytes: int = 4096 * MIB
    # Beyond this, only the start and the end of the output are kept.
    output_bytes: int = 256 * 1024


@dataclass(frozen=True)
class Job:
    """One command. Paths are the same inside and outside; only the system's and those named here can be reached."""

    argv: Sequence[str]
    workdir: Path
    env: Mapping[str, str] = field(default_factory=dict)
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    network: bool = False
    # The one port of the host's loopback that the job may reach, at 127.0.0.1 under the same number.
    gateway_port: int | None = None
    limits: Limits = Limits()


@dataclass(frozen=True)
class Result:
    exit_code: int
    output: str
    seconds: float
    cpu_seconds: float
    # "time", "memory", "processes" or "disk" where a limit ended the job.
    exceeded: str = ""


class Process(Protocol):
    """A started job. It may be started ahead of need and left waiting on its standard input."""

    def finish(
        self,
        seconds: float,
        stdin: bytes = b"",
        cancelled: Callable[[], bool] = ...,
        on_output: Callable[[str], None] | None = None,
    ) -> Result:
        """Send and close standard input, then wait. The time limit starts now. Nothing of the job outlives the call."""

    def kill(self) -> None: ...


class Backend(Protocol):
    name: str

    def problem(self) -> str | None:
        """Why this backend cannot work on this host, with the remedy; None if it can."""

    def start(self, job: Job) -> Process: ...
