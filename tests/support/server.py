"""The installed command in a home of its own, and a real `serve` or `worker` there.

with Server(tmp_path / "home") as server:
    project = server.project(repo, model)
    run = server.settle(server.submit(project))
"""

import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import httpx2

from tests.support.processes import family, free_port, signal_all, until
from tests.support.python import PYTHON
from tests.support.repos import GOAL, TEST_COMMAND

COMMAND = str(Path(sys.executable).with_name("autoplatform"))
ENDED = ("succeeded", "failed", "cancelled")


class Home:
    """Uses SQLite unless it is given a DATABASE_URL."""

    def __init__(self, path, program=COMMAND, **variables):
        self.path, self.program = path, program
        path.parent.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        self.env = inherited | {"AUTOPLATFORM_HOME": str(path)} | variables

    def command(self, *arguments, cwd=None, **variables):
        command = [self.program, *map(str, arguments)]
        env, cwd = self.env | variables, cwd or self.path.parent
        return subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=240)

    def output(self, *arguments, **options):
        """What a command prints. It must succeed."""
        done = self.command(*arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def python(self, code):
        """Runs code with Django set up on this home."""
        return self.output("shell", "--no-imports", "--command", code).strip()


class Worker(Home):
    def __init__(self, path, workers=2, **options):
        super().__init__(path, **options)
        self.arguments = ["worker", "--workers", str(workers)]
        self.log_path = path.with_suffix(".log")
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, kind, *_):
        self.kill()
        if kind:
            print(self.log_path.read_text()[-20_000:])

    def start(self, wait=True):
        env = {"AUTOPLATFORM_LOG_FORMAT": "json"} | self.env
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            command = [self.program, *self.arguments]
            self.process = subprocess.Popen(command, env=env, cwd=self.path.parent, stdout=log, stderr=log)
        if wait:
            until(self._has_started)

    def _has_started(self):
        assert self.process.poll() is None, self.log_path.read_text()
        return self.is_ready()

    def is_ready(self):
        return "worker-1" in self.parts()

    def logged(self):
        """The whole log records since the last start."""
        lines = self.log_path.read_bytes()[self._log_start :].splitlines()
        return [json.loads(line) for line in lines if line.startswith(b"{") and line.endswith(b"}")]

    def parts(self):
        """The latest process of each part, by name."""
        started = [record for record in self.logged() if record["message"].startswith("Started ") and "pid" in record]
        return {record["message"].split()[1]: record["pid"] for record in started}

    def pids(self):
        return family(self.process.pid) if self.process and self.process.poll() is None else []

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if pids := self.pids():
            signal_all(pids, signal.SIGKILL)
            self.process.wait()


class Server(Worker):
    def __init__(self, path, workers=2, arguments=(), **options):
        super().__init__(path, workers, **options)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.arguments = ["serve", "--port", str(self.port), "--workers", str(workers), *arguments]
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=60, headers={"Connection": "close"})
        self._tokens = {}

    def is_ready(self):
        try:
            return self.http.get("/healthz", timeout=5).status_code == 200
        except httpx2.TransportError:
            return False

    def token(self, role):
        """Of a user who is named after the role, and is added on first use."""
        if role not in self._tokens:
            self._tokens[role] = self.output("adduser", role, "--role", role).split()[-1]
        return self._tokens[role]

    def call(self, role, path, body=None):
        headers = {"Authorization": f"Bearer {self.token(role)}"}
        return self.http.request("GET" if body is None else "POST", f"/api/v1/{path}", json=body, headers=headers)

    def api(self, path, body=None, role="admin"):
        """The answer to a call that must succeed."""
        answer = self.call(role, path, body)
        assert answer.is_success, answer.text
        return answer.json()

    def project(self, repo, model, location=None, **policy):
        """The name of a new project that merges by itself, unless the policy says otherwise."""
        name = f"p{uuid.uuid4().hex[:8]}"
        self.api("providers/", {"name": name, "base_url": model.url, "model": "scripted"})
        project = {"name": name, "repo": location or str(repo.path), "test_command": TEST_COMMAND}
        self.api("projects/", project | {"python": PYTHON, "policy": {"builder": name, "merge": "auto"} | policy})
        return name

    def submit(self, project, goal=GOAL, role="admin", **more):
        return self.api("runs/", {"project": project, "goal": goal, **more}, role)

    def settle(self, run, states=("waiting", *ENDED), seconds=120):
        def settled():
            now = self.api(f"runs/{run['id']}/")
            return now if now["state"] in states else None

        return until(settled, seconds, pause=0.1)
