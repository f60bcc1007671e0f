"""A stand-in for Fly Machines that really starts what it is asked to.

A machine is a process with a file system of its own, by bubblewrap. All share the host's loopback, so each gets a
free port in PORT. The image "platform" is this checkout's software; any other is a folder under `images`, whose
`start` script is run.
"""

import itertools
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import httpx2

from tests.support.processes import family, free_port, signal_all
from tests.support.standin import Answer, StandIn, route

APP = "/v1/apps/*"
SOURCE = Path(__file__).resolve().parents[2]
SOFTWARE = ["/usr", "/bin", "/lib", "/lib64", "/etc", sys.prefix, sys.base_prefix]
SOFTWARE += [str(SOURCE / name) for name in ("autoplatform", "runs", "approvals", "sandbox", "templates")]


def refusal(status, error, code=None):
    return Answer(status, {"error": error} | ({"status": code} if code else {}))


class Machine:
    def __init__(self, fly, order):
        self.id, self.name, self.config = f"m{next(fly.numbers)}", order["name"], order["config"]
        self.region, self.cordoned = order.get("region", "ams"), order.get("skip_service_registration", False)
        self.port, root = free_port(), fly.folder / self.id
        (root / "tmp").mkdir(parents=True)
        self.env = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin", "HOME": "/tmp"} | self.config.get("env", {})
        self.env |= {"HOST": "127.0.0.1", "PORT": str(self.port)}
        binds = [("--ro-bind-try", path, path) for path in SOFTWARE]
        binds += [("--bind", str(fly.folder / each["volume"]), each["path"]) for each in self.config.get("mounts", ())]
        binds.append(("--ro-bind-try", str(fly.images / self.config["image"]), "/app"))
        self.inside = ["bwrap", "--bind", str(root), "/", "--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"]
        self.inside += [*itertools.chain(*binds), "--chdir", "/tmp"]
        command = (self.config.get("init") or self.config.get("processes", [{}])[0]).get("exec", ["sh", "/app/start"])
        self.process = subprocess.Popen([*self.inside, *command], env=self.env)

    @property
    def state(self):
        return "started" if self.process.poll() is None else "stopped"

    def stop(self):
        if self.state == "started":
            signal_all(family(self.process.pid), signal.SIGKILL)
            self.process.wait()

    def shown(self):
        checks = [{"name": name, "status": self._check(check)} for name, check in self.config.get("checks", {}).items()]
        about = {name: getattr(self, name) for name in ("id", "name", "state", "region", "cordoned", "config")}
        return about | {"version": f"{self.id}v1"} | ({"checks": checks} if checks else {})

    def _check(self, check):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), opener.open(f"http://127.0.0.1:{self.port}{check['path']}", timeout=5):
            return "passing"
        return "critical"


class Fly(StandIn):
    token = "fm2_stand-in"

    def __init__(self, folder):
        super().__init__()
        self.folder, self.images, self.numbers = folder, folder / "images", itertools.count(1)
        self.images.mkdir(parents=True)
        self.apps, self.full_regions, self.made = {}, set(), []
        self._proxy = httpx2.Client(trust_env=False, timeout=60)

    def close(self):
        super().close()
        for machine in self.made:
            machine.stop()

    def variables(self):
        return {
            "FLY_API_HOSTNAME": self.url,
            "FLY_API_TOKEN": f"FlyV1 {self.token}",
            "AUTOPLATFORM_FLY_IMAGE": "platform",
        }

    def add_app(self, name, network="default"):
        self.apps[name] = {"network": network, "machines": {}, "volumes": [], "ips": [], "policies": []}

    def machines(self):
        return [machine for app in self.apps.values() for machine in app["machines"].values()]

    def visit(self, url, method="GET", headers=(), **options):
        """What Fly's proxy does with a request to https://APP.fly.dev."""
        host, _, path = url.removeprefix("https://").partition("/")
        app = self.apps[host.removesuffix(".fly.dev")]
        open_to_traffic = [
            each for each in list(app["machines"].values()) if each.config.get("services") and not each.cordoned
        ]
        machine = open_to_traffic[next(self.numbers) % len(open_to_traffic)]
        forwarded = {"Host": host, "X-Forwarded-Proto": "https", "Connection": "close", **dict(headers)}
        return self._proxy.request(method, f"http://127.0.0.1:{machine.port}/{path}", headers=forwarded, **options)

    def admit(self, call):
        if call.headers["Authorization"] != f"FlyV1 {self.token}":
            raise refusal(401, "unauthorized")

    def _app(self, name):
        if name not in self.apps:
            raise refusal(404, "app not found")
        return self.apps[name]

    def _machine(self, app, id):
        if id not in self._app(app)["machines"]:
            raise refusal(404, "machine not found")
        return self._app(app)["machines"][id]

    def _needs_room(self, order):
        if order.get("region") in self.full_regions:
            raise refusal(422, "no host has room", "insufficient_capacity")

    @route("GET /v1/apps")
    def list_apps(self, call):
        return {
            "total_apps": len(self.apps),
            "apps": [{"name": name} for name in self.apps][: int(call.query["limit"])],
        }

    @route("POST /v1/apps")
    def create_app(self, call):
        if call.json["name"] in self.apps:
            return refusal(422, "Name has already been taken", "name_taken")
        self.add_app(call.json["name"], call.json.get("network", "default"))
        return Answer(201, {"id": "a1", "created_at": 1})

    @route(f"GET {APP}")
    def get_app(self, call, app):
        return {"name": app, "network": self._app(app)["network"]}

    @route(f"DELETE {APP}")
    def delete_app(self, call, app):
        for machine in self._app(app)["machines"].values():
            machine.stop()
        for volume in self.apps.pop(app)["volumes"]:
            shutil.rmtree(self.folder / volume["id"])
        return Answer(202)

    @route(f"GET {APP}/network_policies/")
    def list_policies(self, call, app):
        return self._app(app)["policies"]

    @route(f"POST {APP}/network_policies")
    def add_policy(self, call, app):
        self._app(app)["policies"].append(call.json)
        return Answer(201, {})

    @route(f"GET {APP}/ip_assignments")
    def list_addresses(self, call, app):
        return {"ips": self._app(app)["ips"] or None}

    @route(f"POST {APP}/ip_assignments")
    def add_address(self, call, app):
        self._app(app)["ips"].append({"ip": {"v6": "2001:db8::1", "shared_v4": "192.0.2.1"}[call.json["type"]]})
        return self._app(app)["ips"][-1]

    @route(f"GET {APP}/volumes")
    def list_volumes(self, call, app):
        return self._app(app)["volumes"]

    @route(f"POST {APP}/volumes")
    def create_volume(self, call, app):
        self._needs_room(call.json)
        volume = call.json | {"id": f"vol_{next(self.numbers)}", "state": "created"}
        (self.folder / volume["id"]).mkdir()
        self._app(app)["volumes"].append(volume)
        return volume

    @route(f"GET {APP}/machines")
    def list_machines(self, call, app):
        """One machine a page, and filtered after paging, so that pages are often empty."""
        wanted = {name.removeprefix("metadata."): value for name, value in call.query.items() if "." in name}
        machines, start = list(self._app(app)["machines"].values()), int(call.query.get("cursor", 0))
        page = [
            each.shown() for each in machines[start : start + 1] if wanted.items() <= each.config["metadata"].items()
        ]
        return Answer(200, page, {"fly-next-cursor": start + 1} if start + 1 < len(machines) else {})

    @route(f"POST {APP}/machines")
    def create_machine(self, call, app):
        order, machines = call.json, self._app(app)["machines"]
        self._needs_room(order)
        if any(machine.name == order["name"] for machine in machines.values()):
            return refusal(409, "already_exists: unique machine name violation")
        if order["config"]["image"] != "platform" and not (self.images / order["config"]["image"]).exists():
            return refusal(400, "failed to get manifest: not found")
        self.made.append(machine := Machine(self, order))
        machines[machine.id] = machine
        return machine.shown() | {"state": "created", "checks": None}

    @route(f"GET {APP}/machines/*/wait")
    def wait(self, call, app, id):
        if call.query["state"] == "stopped" and call.query.get("version") != f"{id}v1":
            return refusal(400, "a version is required to wait for the stopped state")
        deadline = time.monotonic() + int(call.query["timeout"])
        while self._machine(app, id).state != call.query["state"]:
            if time.monotonic() > deadline:
                return refusal(408, "deadline_exceeded: machine failed to reach desired state")
            time.sleep(0.02)
        return {"ok": True}

    @route(f"POST {APP}/machines/*/(cordon|uncordon)")
    def cordon(self, call, app, id, action):
        self._machine(app, id).cordoned = action == "cordon"

    @route(f"POST {APP}/machines/*/stop")
    def stop(self, call, app, id):
        self._machine(app, id).stop()

    @route(f"POST {APP}/machines/*/exec")
    def execute(self, call, app, id):
        machine, order = self._machine(app, id), call.json
        if machine.state != "started":
            return refusal(412, "failed_precondition: machine not running")
        if len(order["stdin"]) > 1_000_000:
            return refusal(400, "request too large")
        command, limit = [*machine.inside, *order["command"]], min(30, order["timeout"])
        done = subprocess.run(
            command, env=machine.env, input=order["stdin"], capture_output=True, text=True, timeout=limit
        )
        answer = {"exit_code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}
        return {name: value for name, value in answer.items() if value}

    @route(f"DELETE {APP}/machines/*")
    def delete_machine(self, call, app, id):
        if self._machine(app, id).state == "started" and call.query.get("force") != "true":
            return refusal(412, "failed_precondition: machine still active")
        self._app(app)["machines"].pop(id).stop()
        return {"ok": True}
