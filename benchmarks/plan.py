"""A plan of 225 phases on four workers: its time against its bound, and what one systematic mistake costs."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.support.model import ScriptedModel
from tests.support.python import PYTHON
from tests.support.repos import TEST_COMMAND, Repo, whole
from tests.support.server import Server

WORKERS, REPLY_SECONDS, BARE_RUNS_A_PHASE = 4, 2, 3
TEST = "def test_twice():\n    from part{0} import twice\n\n    assert twice({0} + 1) == 2 * {0} + 2\n"


def write_part(prompt: str) -> str:
    time.sleep(REPLY_SECONDS)
    return whole(re.findall(r"Write (part\d+\.py)", prompt)[0], "def twice(x):\n    return x + x\n")


def bare_run(repo: Repo) -> float:
    started = time.perf_counter()
    subprocess.run(
        [PYTHON, "-B", "-m", "pytest", "-q", "-pno:cacheprovider", "test_part0.py"], cwd=repo.path, capture_output=True
    )
    return time.perf_counter() - started


def main(count: int) -> None:
    phases = [
        {"key": f"p{n}", "goal": f"Write part{n}.py.", "test_command": f"{TEST_COMMAND} test_part{n}.py"}
        for n in range(count)
    ]
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "home"), workers=WORKERS) as server:
        repo = Repo(Path(folder, "parts"), {f"test_part{n}.py": TEST.format(n) for n in range(count)})
        floor = median(bare_run(repo) for _ in range(5))

        def carry_out(model: ScriptedModel) -> tuple[str, float]:
            project = server.project(repo, model, token_cap=10**7)
            started = time.perf_counter()
            run = server.submit(project, "Write all parts.", phases=phases)
            while server.api(f"runs/?project={project}")["results"][0]["state"] in ("queued", "running"):
                time.sleep(0.5)
            seconds, run = time.perf_counter() - started, server.settle(run)
            return f"{run['state']} {run['reason'] or ''}".strip(), seconds

        with ScriptedModel(lambda prompt: "elsewhere/" + write_part(prompt)) as model:
            print(f"With one systematic mistake: {carry_out(model)[0]} after {len(model.prompts)} calls")
        with ScriptedModel(write_part) as model:
            ending, seconds = carry_out(model)
    waiting, testing = count * REPLY_SECONDS / WORKERS, count * BARE_RUNS_A_PHASE * floor / len(os.sched_getaffinity(0))
    print(f"Model time over workers: {waiting:.0f} s. Three bare test runs a phase over cores: {testing:.0f} s.")
    print(f"{count} phases: {ending} in {seconds:.0f} s, {seconds / max(waiting, testing):.2f} times the bound")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 225)
