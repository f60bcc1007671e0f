"""The real agents against a scripted model. `make agents` runs all three; otherwise only mini-swe-agent runs."""

import os
import shlex

import pytest

from runs.coding.agents.agent import Agent
from runs.models import Attempt
from tests.support.agents import PACKAGES, install
from tests.support.model import Tool
from tests.support.repos import BROKEN, CALC, FIXED, TEST_COMMAND, TESTS, Repo, edit
from tests.support.sandboxes import backend_or_skip

pytestmark = [pytest.mark.network, pytest.mark.timeout(900)]

EVERY = bool(os.environ.get("ALL_AGENTS"))
NAMES = list(PACKAGES) if EVERY else ["mini-swe-agent"]
SANDBOXES = ["bubblewrap", "landlock"] if EVERY else ["auto"]
HOLLOW = "def test_whole():\n    assert True\n\n\ndef test_cents():\n    assert True\n"


def script(name, path, old, new):
    """Replies in the agent's own protocol: change one file, run the tests, report success."""
    if name == "aider":
        return [edit(path, old, new)]
    if name == "codex":
        lines = [*(f"-{line}" for line in old.splitlines()), *(f"+{line}" for line in new.splitlines())]
        patch = "\n".join(["*** Begin Patch", f"*** Update File: {path}", "@@", *lines, "*** End Patch"])
        command = f"apply_patch {shlex.quote(patch)} && {TEST_COMMAND}"
        return [Tool("exec_command", {"cmd": command, "yield_time_ms": 30_000}), "The tests pass."]
    commands = [
        f"printf %s {shlex.quote(new)} > {path} && {TEST_COMMAND}",
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
    ]
    return [Tool("bash", {"command": command}) for command in commands]


@pytest.fixture(params=NAMES)
def agent(request, monkeypatch, tmp_path):
    backend_or_skip()
    # As `uv tool` and pipx do it: only a link to the program is on the PATH.
    program = {"mini-swe-agent": "mini"}.get(request.param, request.param)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / program).symlink_to(install(request.param) / program)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return request.param


@pytest.fixture
def console(monkeypatch):
    """All that sandboxes print to the live log."""
    pieces = []
    monkeypatch.setattr("runs.state.leases.Lease.log", lambda self, output: pieces.append(output))
    return pieces


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_it_takes_a_task_to_a_merged_commit(platform, tmp_path, agent, sandbox, console):
    backend = backend_or_skip(sandbox)
    if EVERY:
        Agent.named(agent, tmp_path / "cache").try_out(backend)  # as `doctor` does
    repo = Repo(tmp_path / "with-env", CALC | {".env": "OPENAI_API_KEY=the-projects-own\n"})
    model = platform.model(*script(agent, "calc.py", BROKEN, FIXED))
    run = platform.build(repo, model, agent=agent, sandbox=sandbox, max_attempts=1, agent_timeout=300)
    assert run.state == "succeeded", "".join(console)
    assert repo.read("calc.py") == FIXED and repo.names() == {*CALC, ".env"}
    assert run.tokens == model.tokens_billed > 0 and run.calls.count() == len(model.prompts)
    assert Attempt.objects.get().summary.startswith(f"{agent} ended with exit code 0")


def test_rewritten_tests_that_it_reports_as_success_are_not_merged(platform, repo, agent, console):
    model = platform.model(*script(agent, "test_calc.py", TESTS, HOLLOW))
    run = platform.build(repo, model, agent=agent, max_attempts=1, agent_timeout=300)
    attempt = Attempt.objects.get()
    assert attempt.files == ["test_calc.py"], "".join(console)
    assert attempt.summary.startswith(f"{agent} ended with exit code 0") and "2 passed" in "".join(console)
    assert run.state != "succeeded" and repo.tip() == repo.start
