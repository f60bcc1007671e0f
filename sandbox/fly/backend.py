"""Each job on a Fly machine of its own, inside a local sandbox there. Its files are sent, and its changes fetched."""

import base64
import hashlib
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from sandbox.backends.protocol import MIB, Cancelled, Job, Process, Result, SandboxError, never
from sandbox.backends.view import links_to
from sandbox.fly.client import App, Machine, default_regions, guest, platform_image
from sandbox.fly.parcel import ANSWER, DIGEST, PARTS, unwrap, walk, wrap
from sandbox.services import ServiceError, required

APP_VARIABLE = "AUTOPLATFORM_FLY_SANDBOX_APP"
CLOSED = {"autoplatform_egress": "closed"}
# Under 1 MB once it is in base64.
PART_BYTES = 720_000
MOST_BYTES = 512 * MIB
BOOT_SECONDS = 300
# A machine's allowance for starting and for moving files, on top of its job's own time.
SPARE_SECONDS = 1800
SYSTEM_MB = 256


def sandbox_app() -> App:
    return App(required(APP_VARIABLE, "a name for the Fly app that will hold the sandboxes"))


class Fly:
    name = "fly"

    def problem(self) -> str | None:
        try:
            platform_image()
            app = sandbox_app()
            app.create_isolated()
            app.close_egress(CLOSED)
        except ServiceError as error:
            return str(error)
        return None

    def start(self, job: Job) -> Process:
        if job.gateway_port:
            raise SandboxError("An outside agent cannot reach its gateway from Fly. Choose a local sandbox for it.")
        return _Remote(job)


class _Remote:
    """Nothing exists until `finish`: a machine that waited ahead of need would cost money, and hold old files."""

    def __init__(self, job: Job) -> None:
        self._job, self._killed = job, False
        self._cancelled: Callable[[], bool] = never

    def kill(self) -> None:
        self._killed = True

    def finish(
        self,
        seconds: float,
        stdin: bytes = b"",
        cancelled: Callable[[], bool] = never,
        on_output: Callable[[str], None] | None = None,
    ) -> Result:
        self._cancelled, name = cancelled, f"job-{secrets.token_hex(8)}"
        self._check()
        try:
            app = sandbox_app()
            try:
                machine = self._boot(app, name, seconds)
                self._send(app, machine, seconds, stdin)
                answer = unwrap(self._collect(app, machine), [folder.resolve() for folder in self._job.writable])
            finally:
                with suppress(ServiceError):  # then the sweep gets it
                    for made in list(app.machines(autoplatform_name=name)):
                        app.destroy_machine(made)
        except ServiceError as error:
            ended = " If the machine ended at once, check AUTOPLATFORM_FLY_IMAGE." if error.status in (404, 412) else ""
            raise SandboxError(f"{error}{ended}") from None
        if "error" in answer:
            raise SandboxError(f"On the Fly machine: {answer['error']}")
        result = Result(**answer["result"])
        if on_output:
            on_output(result.output)
        return result

    def _check(self) -> None:
        if self._killed or self._cancelled():
            raise Cancelled

    def _boot(self, app: App, name: str, seconds: float) -> Machine:
        lifetime = int(seconds) + SPARE_SECONDS
        command = ["timeout", str(lifetime), "python", "-I", "-m", "sandbox.fly.guest"]
        labels = {"autoplatform_role": "sandbox", "autoplatform_expires": str(int(time.time()) + lifetime)}
        config = {
            "image": platform_image(),
            "processes": [{"exec": command, "user": "root", "ignore_app_secrets": True}],
            "guest": guest(self._job.limits.memory_bytes // MIB + SYSTEM_MB),
            "metadata": labels | ({} if self._job.network else CLOSED),
            "auto_destroy": True,
            "restart": {"policy": "no"},
            "dns": {"skip_registration": True},
        }
        machine = app.create_machine(name, config, default_regions())
        deadline = time.monotonic() + BOOT_SECONDS
        while not app.wait(machine, "started", 2):
            self._check()
            if time.monotonic() > deadline:
                raise SandboxError(f"No Fly machine started within {BOOT_SECONDS} s. Check AUTOPLATFORM_FLY_IMAGE.")
        return machine

    def _send(self, app: App, machine: Machine, seconds: float, stdin: bytes) -> None:
        """Software that the image has at the same path is not sent."""
        job = self._job
        readable = [path for path in job.readable if path.exists()]
        links = [link for path in (*readable, *job.writable) for link in links_to(path)]
        needed = sorted({*links, *(path.resolve() for path in readable)})
        present = app.execute(machine, 'for path; do [ ! -e "$path" ] || echo "$path"; done', *map(str, needed))
        roots = {*needed} - {*map(Path, present.splitlines())} | {folder.resolve() for folder in job.writable}
        note = {"job": asdict(job), "seconds": seconds, "stdin": base64.b64encode(stdin).decode()}
        parcel = wrap(note, dict.fromkeys(walk(sorted(roots))))
        _limit(len(parcel))
        for start in range(0, len(parcel), PART_BYTES):
            self._check()
            part = base64.b64encode(parcel[start : start + PART_BYTES]).decode()
            app.execute(machine, 'cat > "$1"', f"{PARTS}{start:012}", stdin=part)
        app.execute(
            machine, 'printf %s "$2" > "$1.new" && mv "$1.new" "$1"', DIGEST, hashlib.sha256(parcel).hexdigest()
        )

    def _collect(self, app: App, machine: Machine) -> bytes:
        """Polls, as Fly ends a long command early. A machine that never answers ends itself, and the poll fails."""
        pause = 0.1
        while not (size := app.execute(machine, '[ ! -e "$1" ] || wc -c < "$1"', ANSWER).strip()):
            self._check()
            time.sleep(pause := min(1, pause * 1.5))
        _limit(int(size))
        parts = []
        for number in range(-(-int(size) // PART_BYTES)):
            self._check()
            script = 'dd if="$1" bs="$2" skip="$3" count=1 2>/dev/null | base64'
            parts.append(base64.b64decode(app.execute(machine, script, ANSWER, str(PART_BYTES), str(number))))
        return b"".join(parts)


def _limit(size: int) -> None:
    if size > MOST_BYTES:
        raise SandboxError(f"The job's files are over {MOST_BYTES // MIB} MB. Put its software in the Fly image.")


def destroy_leaked() -> None:
    """Destroys the machines that have outlived their allowance: whoever made them has died, or lost contact."""
    if os.environ.get(APP_VARIABLE) and (app := sandbox_app()).describe():
        for machine in list(app.machines(autoplatform_role="sandbox")):
            if int(machine.metadata.get("autoplatform_expires", 0)) < time.time():
                app.destroy_machine(machine)
