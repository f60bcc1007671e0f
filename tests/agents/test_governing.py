"""Any agent, through the real engine and both sandboxes."""

import json
import os
import shlex
import socket
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from django.conf import settings
from django.urls import reverse

from approvals.errors import Invalid
from autoplatform import doctor
from runs.actions.control import cancel
from runs.coding.agents.presets import PRESETS
from runs.models import Attempt
from runs.specs.policy import Policy
from runs.threads import closing
from tests.support.model import Raw
from tests.support.platform import events, outcomes
from tests.support.repos import CALC, FIXED, GOAL, STILL_WRONG, Repo
from tests.support.sandboxes import backend_or_skip, eventually, running

SMALL_AGENT = Path(__file__).with_name("small_agent.py")
COMMAND = f"python -S {shlex.quote(str(SMALL_AGENT))}"
KEY = "the-providers-own-key"


def write(path, text):
    return f"printf %s {shlex.quote(text)} > {path}"


FIX = write("calc.py", FIXED)


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request):
    return backend_or_skip(request.param).name


@pytest.fixture
def build(platform, repo, monkeypatch):
    """Gives the run and its model."""
    backend_or_skip()
    monkeypatch.setenv("PROVIDER_KEY", KEY)

    def run(*replies, repo=repo, **policy):
        model = platform.model(*replies, api_key_env="PROVIDER_KEY")
        return platform.build(repo, model, **{"agent_command": COMMAND, "max_attempts": 1} | policy), model

    return run


def seen(model):
    """What the agent's commands printed."""
    return model.prompts[-1].partition("OUTPUT\n")[2]


def lingering():
    """A command that leaves a process behind, and the word to find it by."""
    word = uuid.uuid4().hex
    return f"setsid sh -c 'sleep 600; : {word}' >/dev/null 2>&1 &", word


def test_its_changes_are_merged_and_every_exchange_is_on_record(build, repo, sandbox):
    run, model = build(f"{FIX}; python -m pytest -q; touch .aider.log; git commit -qam Mine", "done", sandbox=sandbox)
    assert (run.state, repo.read("calc.py"), repo.names()) == ("succeeded", FIXED, set(CALC))
    assert "2 passed" in seen(model) and GOAL in model.prompts[0] and "test_cents" in model.prompts[0]
    assert "Mine" not in repo.git("log", "--all")
    assert run.tokens == model.tokens_billed and model.requests[0]["model"] == "scripted"
    calls = list(run.calls.order_by("id"))
    assert [(call.role, call.state) for call in calls] == [("agent", "answered")] * 2
    assert "2 passed" in json.loads(calls[1].prompt.text)[-1]["content"] and calls[1].reply.text == "done"
    assert Attempt.objects.get().agent == "small_agent.py" and events(run, "agent.ended")[0].data["ending"] == "exit 0"


def test_it_finds_no_key_no_home_no_history_no_hidden_test_and_no_other_port(build, tmp_path, sandbox):
    repo = Repo(tmp_path / "guarded", CALC | {"old.txt": "from-history"})
    repo.commit({"old.txt": "", "test_hidden.py": "def test_unseen():\n    assert 'from-hidden'\n"})
    (marker := settings.HOME / "marker").write_text("from-home")
    with socket.create_server(("127.0.0.1", 0)) as other:
        looks = [
            "env; cat /proc/self/environ",
            f"cat {marker}; ls {settings.HOME}",
            "ls; git log -p --all; git cat-file --batch-all-objects --batch | tr -cd '[:print:]'",
            f"python -S -c \"import socket; socket.create_connection(('127.0.0.1', {other.getsockname()[1]}), 2)\"",
        ]
        _, model = build("; ".join(looks), "done", repo=repo, sandbox=sandbox, hidden_tests=["test_hidden.py"])
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    found = seen(model).replace(str(marker), "")
    assert "AUTOPLATFORM_TASK=" in found and "+def total" in found
    assert not [word for word in ("PROVIDER_KEY", KEY, "from-", "marker", "test_hidden") if word in found]
    assert model.headers[0]["Authorization"] == f"Bearer {KEY}"


def test_a_loop_stops_at_the_token_cap_with_nothing_left_running(build, sandbox):
    command, word = lingering()
    run, model = build(command, "true", sandbox=sandbox, token_cap=3000)
    assert (run.state, run.reason) == ("failed", "budget_exhausted")
    assert len(model.prompts) > 2 and run.tokens == model.tokens_billed <= 3000
    assert not running(word)


def test_calls_side_by_side_keep_under_the_cap_too(build):
    run, model = build("true", agent_command=f"{COMMAND} & {COMMAND} & {COMMAND} & wait", token_cap=4000)
    assert run.reason == "budget_exhausted" and 0 < run.tokens == model.tokens_billed <= 4000


def test_a_hang_stops_at_the_time_limit_with_nothing_left_running(build, sandbox):
    command, word = lingering()
    run, _ = build("done", agent_command=f"{command} sleep 600", sandbox=sandbox, agent_timeout=1)
    assert run.state == "failed" and "time limit of 1 s" in Attempt.objects.get().feedback
    assert not running(word)


def test_its_steps_show_on_the_run_page_and_cancelling_ends_it(platform, repo, client):
    backend_or_skip()
    command, word = lingering()

    pages = []
    client.force_login(platform.auditor.user)

    def cancel_first(prompt):
        eventually(run.calls.filter(state="answered").exists)
        pages.append(client.get(reverse("admin:runs_run_change", args=[run.id])).text)
        cancel(platform.admin, run.id)
        return "sleep 600"

    model = platform.model(command, lambda prompt: closing(cancel_first, prompt))
    run = platform.submit(platform.project(repo, model, agent_command=COMMAND))
    assert platform.settle(run).state == "cancelled" and word in pages[0]
    assert not running(word) and not run.calls.filter(state="reserved").exists()


def test_the_next_attempt_starts_from_the_last_with_its_failures(build, repo):
    first = f"{write('calc.py', STILL_WRONG)}; echo Notes > NOTES.md"
    run, model = build(first, "done", f"cat calc.py; {FIX}", "done", max_attempts=2)
    assert outcomes(run) == ["tests", "accepted"] and "NOTES.md" in repo.names()
    assert "1.5" in model.prompts[2] and STILL_WRONG in seen(model)
    assert len(set(run.calls.values_list("key", flat=True))) == 4


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("true", "unusable"),
        (f"{FIX}; ln -s ../../elsewhere link", "refused"),
        ("echo 'def total(' > calc.py", "refused"),
        ('echo "The tests contradict the goal." > "$AUTOPLATFORM_HANDOVER"', "handed_over"),
    ],
)
def test_its_claim_of_success_counts_for_nothing(build, repo, command, outcome):
    run, _ = build(command, "done")
    assert outcomes(run) == [outcome] and repo.tip() == repo.start


def test_what_it_plants_in_its_git_folder_never_runs_on_the_host(build, tmp_path):
    marker = tmp_path / "ran"
    run, _ = build(f"{FIX}; git config core.fsmonitor 'touch {marker}'", "done")
    assert run.state == "succeeded" and not marker.exists()


def test_a_refused_key_ends_the_run_at_once(build):
    run, model = build(Raw(401, "No"), max_attempts=3)
    assert run.reason == "provider_error" and len(model.prompts) == 1


def test_a_missing_agent_is_named_and_costs_nothing(build):
    run, model = build("done", agent_command="no-such-agent --go", max_attempts=3)
    assert run.state == "failed" and "no-such-agent" in run.detail and not model.prompts
    assert Attempt.objects.count() == 1


@pytest.mark.parametrize(
    "command",
    ["{python} {script} -c 1", "sh -c 'timeout 60 {python} {script}'", "{script}", "{python} -c {source}"],
)
def test_a_small_script_is_an_agent_however_it_is_started(build, repo, tmp_path, command):
    source = f"#!{sys.executable}\n{SMALL_AGENT.read_text()}"
    (script := tmp_path / "agent.py").write_text(source)
    script.chmod(0o755)
    command = command.format(python=sys.executable, script=script, source=shlex.quote(source))
    run, _ = build(FIX, "done", agent_command=command)
    assert (run.state, repo.read("calc.py")) == ("succeeded", FIXED)


def test_an_agent_that_fails_is_quoted(build):
    build("done", agent_command="python absent.py")
    assert "absent.py" in Attempt.objects.get().feedback


def test_a_preset_that_is_missing_fails_before_any_attempt_and_in_doctor(build, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "aider", replace(PRESETS["aider"], program="stand-in-agent"))
    monkeypatch.setattr(doctor, "installed_presets", list)

    def finding():
        return next(found for found in doctor.examine() if found.subject == "agent aider")

    run, _ = build("done", agent="aider", agent_command=None)
    assert run.state == "failed" and "uv tool install" in run.detail and not Attempt.objects.exists()
    assert finding().failed and "is not installed" in finding().text

    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    (program := tmp_path / "stand-in-agent").write_text("#!/bin/sh\necho Broken; exit 1\n")
    program.chmod(0o755)
    assert "does not start in the sandbox (Broken)" in finding().text
    program.write_text("#!/bin/sh\n")
    assert finding().status == "ok"


def test_an_unknown_preset_is_told_which_there_are():
    with pytest.raises(Invalid, match="aider, codex, mini-swe-agent"):
        Policy.parse({"agent": "nobody"})
