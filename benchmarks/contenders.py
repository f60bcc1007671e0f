"""The programs that benchmarks.peers times. Each fixes a job's bug with a scripted model, and returns its seconds."""

import itertools
import json
import os
import re
import shlex
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tests.support.agents import install
from tests.support.model import ScriptedModel, Tool
from tests.support.processes import until
from tests.support.python import PYTHON
from tests.support.repos import TEST_COMMAND, Repo, edit
from tests.support.server import Home, Server

MODEL = "openai/scripted"
_marks = itertools.count()
# Takes one task a line, in one process, and prints the seconds that each took.
_MINI_LOOP = """
import sys, time
out, sys.stdout = sys.stdout, sys.stderr
from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model
settings = get_config_from_spec("mini.yaml")
model = get_model(sys.argv[1], settings["model"])
for goal in sys.stdin:
    started = time.perf_counter()
    DefaultAgent(model, LocalEnvironment(**settings["environment"]), **settings["agent"]).run(goal.strip())
    print(time.perf_counter() - started, file=out, flush=True)
"""


@dataclass
class Job:
    repo: Repo
    goal: str
    path: str
    # The faulty line, each wrong try, and the right line.
    lines: list[str]

    def tries(self) -> list[tuple[str, str]]:
        """Old and new line of each try. A new comment each time keeps any cache from knowing the patch."""
        marked = [self.lines[0], *(f"{line}  # {next(_marks)}" for line in self.lines[1:])]
        return list(itertools.pairwise(marked))

    def reset(self) -> None:
        self.repo.git("checkout", "-q", "--", self.path)

    def check(self, text: str, said: str = "") -> None:
        if f"{self.lines[-1]}  # " not in text:
            raise SystemExit(f"{self.path} was not fixed:\n{(said or text)[-2000:]}")


class Script(ScriptedModel):
    def play(self, replies: list[object], delay: float) -> None:
        self.prompts, self.requests = [], []
        self.replies = [lambda _, reply=reply: time.sleep(delay) or reply for reply in replies]

    def request_bytes(self) -> int:
        return sum(len(json.dumps(request, separators=(",", ":"))) for request in self.requests)


def _edits(job: Job) -> list[object]:
    return [edit(job.path, f"{old}\n", f"{new}\n") for old, new in job.tries()]


def _commands(job: Job) -> list[object]:
    """Look at the file; edit and test in one command a try; submit."""
    number = (job.repo.path / job.path).read_text().split("\n").index(job.lines[0]) + 1
    edits = [
        f"sed -i {shlex.quote(f'{number}c' + chr(92) + new)} {job.path} && {TEST_COMMAND}" for _, new in job.tries()
    ]
    steps = [f"cat {job.path}", *edits, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]
    return [Tool("bash", {"command": step}) for step in steps]


class Peers:
    """With a throwaway home, and all of their own network use off."""

    def __init__(self, folder: Path, model: Script) -> None:
        self.model, self.mini, self.aider = model, install("mini-swe-agent"), install("aider")
        self.folder = folder
        (folder / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.invalid\n")
        facts = {"litellm_provider": "openai", "mode": "chat", "max_input_tokens": 128_000, "max_output_tokens": 8192}
        (folder / "models.json").write_text(json.dumps({MODEL: facts}))
        local = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
        self.env = {f"LITELLM_LOCAL_{name}": "True" for name in local} | {
            "PATH": f"{Path(PYTHON).parent}:{os.defpath}",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "BROWSER": "true",
            "HF_HUB_OFFLINE": "1",
            "OPENAI_API_KEY": "none",
            "OPENAI_API_BASE": model.url,
            "MSWEA_CONFIGURED": "1",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "MSWEA_SILENT_STARTUP": "1",
        }
        self._loops: dict[Path, subprocess.Popen[str]] = {}

    def close(self) -> None:
        for loop in self._loops.values():
            loop.communicate()

    def bare_tests(self, job: Job) -> float:
        return self._timed(job, [PYTHON, "-m", "pytest", "-q"])[0]

    def mini_cold(self, job: Job, delay: float) -> float:
        self.model.play(_commands(job), delay)
        return self._checked(
            job, *self._timed(job, [self.mini / "mini", "-m", MODEL, "-t", job.goal, "-y", "--exit-immediately"])
        )

    def aider_cold(self, job: Job, delay: float) -> float:
        """At its leanest: no repository map, commits, linting or streaming."""
        self.model.play(_edits(job), delay)
        off = "analytics check-update show-model-warnings show-release-notes detect-urls"
        off += " gitignore auto-commits auto-lint stream"
        options = ["--model", MODEL, "--model-metadata-file", self.folder / "models.json", "--edit-format", "diff"]
        options += [*(f"--no-{name}" for name in off.split()), "--map-tokens", "0", "--yes-always"]
        task = ["--test-cmd", TEST_COMMAND, "--auto-test", "--message", job.goal, job.path]
        return self._checked(job, *self._timed(job, [self.aider / "aider", *options, *task]))

    def mini_warm(self, job: Job, delay: float) -> float:
        if job.repo.path not in self._loops:
            command = [self.mini / "python", "-c", _MINI_LOOP, MODEL]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            self._loops[job.repo.path] = subprocess.Popen(command, cwd=job.repo.path, env=self.env, text=True, **pipes)
        loop = self._loops[job.repo.path]
        self.model.play(_commands(job), delay)
        print(job.goal, file=loop.stdin, flush=True)
        return self._checked(job, float(loop.stdout.readline()))

    def _timed(self, job: Job, command: list[object]) -> tuple[float, str]:
        started = time.perf_counter()
        done = subprocess.run(command, cwd=job.repo.path, env=self.env, stdin=subprocess.DEVNULL, capture_output=True)
        return time.perf_counter() - started, (done.stdout + done.stderr).decode(errors="replace")

    def _checked(self, job: Job, seconds: float, said: str = "") -> float:
        job.check((job.repo.path / job.path).read_text(), said)
        job.reset()
        return seconds


class Ours:
    """Sandbox, checks, score, ledger and synchronous writes are all on."""

    def __init__(self, folder: Path, model: Script) -> None:
        self.model = model
        self.home = Home(folder / "cold", OPENAI_BASE_URL=model.url, AUTOPLATFORM_MODEL="scripted")
        self.server = Server(folder / "warm", workers=2)
        self._projects: dict[Path, str] = {}

    def close(self) -> None:
        self.server.kill()

    def take_peak_memory(self) -> int:
        """The most that a worker has held since the last call, in bytes."""
        peaks = []
        for name, pid in self.server.parts().items():
            if name.startswith("worker"):
                peaks.append(int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024)
                Path(f"/proc/{pid}/clear_refs").write_text("5")
        return max(peaks)

    def cold(self, job: Job, delay: float) -> float:
        """On a new commit each time, so the base has to be tested too."""
        job.repo.commit({"mark.txt": f"{next(_marks)}\n"})
        self.model.play(_edits(job), delay)
        started = time.perf_counter()
        shown = self.home.output("run", job.goal, "--repo", job.repo.path, "--python", PYTHON, "--json")
        seconds = time.perf_counter() - started
        job.check(job.repo.read(job.path, json.loads(shown)["commit"]))
        return seconds

    def warm(self, job: Job, delay: float) -> float:
        """From before the request until the run is recorded as succeeded."""
        server = self.server
        if server.process is None:
            server.start()
        if job.repo.path not in self._projects:
            self._projects[job.repo.path] = server.project(job.repo, self.model, merge="never", max_attempts=5)
        self.model.play(_edits(job), delay)
        started = time.time()
        run = server.submit(self._projects[job.repo.path], job.goal, force=True)
        path = f"runs/{run['id']}/"
        run = until(lambda: (now := server.api(path))["finished_at"] and now, 600, pause=0.25)
        job.check(job.repo.read(job.path, run["commit"]) if run["commit"] else run["detail"])
        return datetime.fromisoformat(run["finished_at"]).timestamp() - started
