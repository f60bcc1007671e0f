"""The Fly Machines API. Every method may be called again after a crash, with the same result."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from sandbox.services import Service, ServiceError, once, required

PAGE = 200
EXEC_SECONDS = 25
_FULL = re.compile(r"insufficient \w+ available|no capacity")
_REMEDIES = {
    401: "Check FLY_API_TOKEN.",
    403: "Check that FLY_API_TOKEN covers this app and organisation.",
    404: "Check the app's name, and that FLY_API_TOKEN covers it.",
}


class Check(BaseModel, defer_build=True):
    status: str = ""
    output: str = ""


class Machine(BaseModel, defer_build=True):
    id: str
    name: str = ""
    state: str = ""
    version: str = ""
    host_status: str = "ok"
    config: dict[str, Any] | None = None
    # In its place while the machine's host is out of reach.
    incomplete_config: dict[str, Any] | None = None
    checks: list[Check] | None = None

    @property
    def metadata(self) -> dict[str, str]:
        return (self.config or self.incomplete_config or {}).get("metadata") or {}

    @property
    def problem(self) -> str | None:
        """None only if it runs and passes checks; one that has not been checked yet is not healthy."""
        if self.host_status == "unreachable":
            return f"the host of machine {self.id} is unreachable"
        if self.state != "started":
            return f"machine {self.id} is {self.state}"
        failing = [check for check in self.checks or [Check(status="unchecked")] if check.status != "passing"]
        return f"machine {self.id} is {failing[0].status} {failing[0].output[:200]}".strip() if failing else None


def web_service(port: int, health_path: str) -> dict[str, Any]:
    """The part of a machine's config that serves a port as HTTPS, and checks it."""
    ports = [{"port": 80, "handlers": ["http"], "force_https": True}, {"port": 443, "handlers": ["tls", "http"]}]
    check = {"type": "http", "port": port, "method": "GET", "path": health_path, "interval": "3s", "timeout": "2s"}
    return {
        "services": [{"protocol": "tcp", "internal_port": port, "ports": ports, "autostop": "off"}],
        "checks": {"health": check},
        "restart": {"policy": "always"},
    }


def guest(memory_mb: int) -> dict[str, Any]:
    """A size that Fly offers: memory in steps of 256 MB, and at most 2 GB for each shared CPU."""
    cpus = next((count for count in (1, 2, 4, 8) if memory_mb <= count * 2048), None)
    if cpus is None:
        raise ServiceError("A Fly machine with shared CPUs has at most 16384 MB of memory. Ask for less.")
    return {"cpu_kind": "shared", "cpus": cpus, "memory_mb": -(-memory_mb // 256) * 256}


def platform_image() -> str:
    return required("AUTOPLATFORM_FLY_IMAGE", "an image that is built from the platform's Dockerfile")


def default_regions() -> list[str]:
    return os.environ.get("AUTOPLATFORM_FLY_REGIONS", "").replace(",", " ").split()


class App(Service):
    """One Fly app, which need not exist yet."""

    name = "Fly"

    def __init__(self, app: str) -> None:
        # `fly tokens create` prints the scheme too, and a list may mix macaroons with a token of the older kind.
        token = required("FLY_API_TOKEN", "a token from `fly tokens create org`").split(" ", 1)[-1]
        macaroons = [part for part in token.split(",") if part.startswith(("fm1r_", "fm1a_", "fm2_"))]
        header = f"FlyV1 {','.join(macaroons)}" if macaroons else f"Bearer {token}"
        url = os.environ.get("FLY_API_HOSTNAME") or "https://api.machines.dev"
        super().__init__(url, token, {"Authorization": header, "Accept": "application/json"})
        self.app, self.path = app, f"/v1/apps/{app}"
        self.organisation = os.environ.get("AUTOPLATFORM_FLY_ORG") or "personal"

    def refusal(self, status: int, body: dict[str, Any]) -> tuple[str, str]:
        reason, code = str(body.get("error", "")), str(body.get("status", ""))
        full = code.endswith("_capacity") or _FULL.search(reason)
        return f"{reason}. {'Try another region.' if full else _REMEDIES.get(status, '')}", "full" if full else code

    def describe(self) -> dict[str, Any] | None:
        response = self.call("GET", self.path, allowed=[404])
        return None if response.status_code == 404 else self.parse(response)

    def count_apps(self) -> int:
        return int(
            self.json("GET", "/v1/apps", params={"org_slug": self.organisation, "limit": 1}).get("total_apps", 0)
        )

    def create_isolated(self) -> None:
        """On a private network of its own, from which none of the organisation's other apps can be reached."""
        order = {"name": self.app, "org_slug": self.organisation, "network": self.app}
        found = once(self.describe, lambda: order | self.json("POST", "/v1/apps", json=order, repeatable=False))
        if found.get("network") != self.app:
            raise ServiceError(f"The Fly app {self.app} exists, and not on a network of its own. Choose another name.")

    def destroy(self) -> None:
        """With its machines, volumes and addresses."""
        self.call("DELETE", self.path, allowed=[404])

    def close_egress(self, metadata: dict[str, str]) -> None:
        """A policy can only allow, and denies the rest; so this one allows the UDP discard port."""
        name, path = "autoplatform-closed", f"{self.path}/network_policies"
        rule = {"action": "allow", "direction": "egress", "ports": [{"protocol": "udp", "port": 9}]}
        policy = {"name": name, "selector": {"metadata": metadata}, "rules": [rule]}
        once(
            # The shape of the list is not documented.
            lambda: f'"{name}"' in self.call("GET", f"{path}/").text or None,
            lambda: self.call("POST", path, json=policy, repeatable=False).is_success,
        )

    def assign_address(self, kind: str) -> None:
        path = f"{self.path}/ip_assignments"

        def find() -> object:
            assigned = self.json("GET", path).get("ips") or []
            return next((each for each in assigned if (":" in each["ip"]) == kind.endswith("v6")), None)

        once(find, lambda: self.json("POST", path, json={"type": kind}, repeatable=False))

    def create_volume(self, name: str, regions: Sequence[str], **order: Any) -> dict[str, Any]:
        path = f"{self.path}/volumes"

        def find() -> dict[str, Any] | None:
            usable = (each for each in self.json("GET", path) or [] if "destroy" not in each["state"])
            return next((each for each in usable if each["name"] == name), None)

        return once(find, lambda: self._place(path, {"name": name, "encrypted": True, **order}, regions))

    def machines(self, **metadata: str) -> Iterator[Machine]:
        query: dict[str, Any] = {"limit": PAGE} | {f"metadata.{key}": value for key, value in metadata.items()}
        while True:  # a page may be empty before the end
            response = self.call("GET", f"{self.path}/machines", params=query)
            found = map(Machine.model_validate, self.parse(response) or [])
            yield from (machine for machine in found if machine.state not in ("destroying", "destroyed"))
            if not (cursor := response.headers.get("fly-next-cursor")):
                return
            query["cursor"] = cursor

    def create_machine(self, name: str, config: dict[str, Any], regions: Sequence[str], **options: Any) -> Machine:
        """There is no idempotency key, so the name, which is unique in an app, serves as one."""
        labelled = config | {"metadata": config.get("metadata", {}) | {"autoplatform_name": name}}
        order = {"name": name, "config": labelled, **options}
        return once(
            lambda: next(self.machines(autoplatform_name=name), None),
            lambda: Machine.model_validate(self._place(f"{self.path}/machines", order, regions)),
        )

    def wait(self, machine: Machine, state: str, seconds: float) -> bool:
        """Fly waits for a minute at most, and then answers 408."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            query = {"state": state, "version": machine.version, "timeout": max(1, min(60, int(left)))}
            if self.call("GET", f"{self.path}/machines/{machine.id}/wait", params=query, allowed=[408]).is_success:
                return True
        return False

    def route(self, machine: Machine, *, traffic: bool) -> None:
        self.call("POST", f"{self.path}/machines/{machine.id}/{'uncordon' if traffic else 'cordon'}")

    def execute(self, machine: Machine, script: str, *arguments: str, stdin: str = "") -> str:
        """Runs a short shell script, which must be safe to run twice."""
        order = {"command": ["sh", "-c", script, "sh", *arguments], "stdin": stdin, "timeout": EXEC_SECONDS}
        answer = self.json("POST", f"{self.path}/machines/{machine.id}/exec", json=order)
        if answer.get("exit_code") or answer.get("exit_signal"):  # a zero may be left out
            raise ServiceError(f"A command failed on the Fly machine {machine.id}: {answer.get('stderr', '')[-300:]}")
        return str(answer.get("stdout", ""))

    def destroy_machine(self, machine: Machine, patience: float = 0) -> None:
        """With patience, it is first asked to stop and given that many seconds."""
        path = f"{self.path}/machines/{machine.id}"
        if patience and machine.state == "started":
            self.call("POST", f"{path}/stop", json={"timeout": f"{patience:.0f}s"}, allowed=[400, 404, 409, 412])
            self.wait(machine, "stopped", patience)
        self.call("DELETE", path, params={"force": "true"}, allowed=[404])

    def _place(self, path: str, order: dict[str, Any], regions: Sequence[str]) -> dict[str, Any]:
        """In the first region that has room. With none named, Fly chooses."""
        region, *others = regions or [""]
        try:
            return dict(self.json("POST", path, json=order | ({"region": region} if region else {}), repeatable=False))
        except ServiceError as error:
            if error.code != "full" or not others:
                raise
            return self._place(path, order, others)
