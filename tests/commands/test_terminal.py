"""The commands as a user types them: real processes, on a home of their own."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support.model import ScriptedModel
from tests.support.python import PYTHON
from tests.support.repos import BROKEN, FIX, FIXED, GOAL, MISS, TESTS, Repo, whole

PROGRAM = Path(sys.executable).with_name("autoplatform")


class Terminal:
    def __init__(self, home):
        inherited = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        self.env = inherited | {"AUTOPLATFORM_HOME": str(home)}
        self.model = None

    def use(self, *replies):
        self.model = ScriptedModel(*replies)
        self.env |= {"OPENAI_BASE_URL": self.model.url, "OPENAI_API_KEY": "none", "AUTOPLATFORM_MODEL": "scripted"}

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen([PROGRAM, *map(str, arguments)], env=self.env, text=True, **options)

    def __call__(self, *arguments, status=0):
        process = self.start(*arguments)
        out, errors = process.communicate(timeout=120)
        assert process.returncode == status and "Traceback" not in errors, out + errors
        return errors if status == 2 else out


@pytest.fixture
def terminal(tmp_path):
    made = Terminal(tmp_path / "home")
    yield made
    if made.model:
        made.model.close()


def on(repo):
    return ("--repo", repo.path, "--python", PYTHON)


def test_the_demo_runs_twice_and_leaves_a_request_to_approve(terminal):
    for _ in range(2):
        shown = terminal("demo")
        assert all(words in shown for words in ("recorded", "tests failed", "faked pass", "waiting", "serve", "--repo"))
    request = json.loads(terminal("list", "--json"))["requests"][0]
    assert "+    return cents * RATES[kind] // 100" in terminal("show", request["id"])
    assert "Merged into main" in terminal("approve", request["id"])
    assert "same tree" in terminal("replay", request["run"])
    terminal("audit", "verify")


def test_a_run_leaves_a_branch_and_reports_in_json(terminal, repo):
    terminal.use(MISS, FIX)
    result = json.loads(terminal("run", GOAL, *on(repo), "--json"))
    assert (result["state"], result["attempts"], result["tokens"]) == ("succeeded", 2, terminal.model.tokens_billed)
    assert (repo.tip(result["branch"]), repo.tip()) == (result["commit"], repo.start)
    assert "--force" in terminal("run", GOAL, *on(repo), status=2)


def test_a_detected_test_command_is_named_and_a_given_one_is_not(terminal, repo):
    terminal.use(FIX)
    assert re.search(r"^Detected the test command: .*pytest", terminal("run", GOAL, *on(repo)), re.MULTILINE)
    assert "Detected" not in terminal("run", GOAL, *on(repo), "--force", "--test", "python -m pytest -x")


@pytest.mark.parametrize("bare", [False, True])
def test_the_commands_that_a_run_suggests_work_as_they_are_printed(terminal, repo, tmp_path, bare):
    terminal.use(FIX)
    source, folder = repo.path, tmp_path
    if bare:
        source, folder = tmp_path / "the origin.git", repo.path
        repo.git("clone", "--quiet", "--bare", ".", source)
    shown = terminal("run", GOAL, "--repo", source, "--python", PYTHON)
    subprocess.run(" && ".join(re.findall(r"(?:Read|Take) it: +(.*)", shown)), shell=True, cwd=folder, check=True)
    assert repo.read("calc.py") == FIXED


def test_a_suggestion_names_the_program_by_its_path_where_it_is_not_on_the_path(terminal, repo, tmp_path):
    terminal.use(MISS, FIX)
    terminal.env["PATH"] = os.pathsep.join(entry for entry in os.get_exec_path() if entry != str(PROGRAM.parent))
    shown = terminal("run", GOAL, *on(repo), "--max-attempts", 1, status=1)
    subprocess.run(re.search(r"Carry on: +(.*) \[", shown)[1], shell=True, env=terminal.env, check=True)


def test_a_file_that_is_no_plan_is_not_taken_for_the_words_of_a_goal(terminal, repo, tmp_path):
    terminal.use(FIX)
    (tmp_path / "goal.md").write_text(GOAL)
    assert "$(cat " in terminal("run", tmp_path / "goal.md", *on(repo), status=2)


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("\n", "plan.yaml is empty."),
        ("goal: Fix: all\n", "plan.yaml cannot be read: mapping values are not allowed here (at line 1, column 10)\n"),
    ],
)
def test_a_broken_plan_file_is_explained(terminal, repo, tmp_path, text, sentence):
    (tmp_path / "plan.yaml").write_text(text)
    assert sentence in terminal("run", tmp_path / "plan.yaml", *on(repo), status=2)


def test_a_folder_that_is_closed_to_the_user_gets_one_sentence(terminal, tmp_path):
    (closed := tmp_path / "closed").mkdir(0)
    # Root is let in everywhere, unless it gives up that power.
    as_user = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*as_user, PROGRAM, "run", GOAL, "--repo", closed]
    done = subprocess.run(command, env=terminal.env, capture_output=True, text=True)
    closed.rmdir()
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and str(closed) in done.stderr, done.stderr


def test_a_failed_run_exits_1_and_resumes(terminal, repo):
    terminal.use(MISS + "\nThat was \x1b[2J it.", FIX)
    shown = terminal("run", GOAL, *on(repo), "--max-attempts", 1, status=1)
    assert "Still failing: test_calc.py::test_cents" in shown and "\x1b" not in shown
    assert "succeeded" in terminal("resume", shown.split()[1], "--guidance", "Keep the cents.")


def test_progress_shows_the_exception_below_a_deep_traceback(terminal, repo):
    deep = "def total(p):\n    return a(p)\ndef a(p):\n    return b(p)\ndef b(p):\n    return p / 0\n"
    terminal.use(whole("calc.py", deep))
    shown = "".join(terminal.start("run", GOAL, *on(repo), "--max-attempts", 1).communicate(timeout=120))
    assert "    TypeError: unsupported operand" in shown


def test_an_unproven_change_exits_3_and_can_be_rejected(terminal, tmp_path):
    repo = Repo(tmp_path / "green", {"calc.py": FIXED, "test_calc.py": TESTS})
    terminal.use(whole("NOTES.md", "Prices are in euros.\n"))
    result = json.loads(terminal("run", "Add notes.", *on(repo), "--json", status=3))
    assert "rejected" in terminal("reject", result["approval"])
    assert repo.git("branch", "--list", "autoplatform/*") == ""


def test_uncommitted_files_are_named_and_can_be_taken_in(terminal, tmp_path):
    repo = Repo(tmp_path / "busy", {"calc.py": BROKEN})
    repo.write({"test_calc.py": TESTS})
    terminal.use(FIX)
    shown = terminal("run", GOAL, *on(repo), "--dry-run")
    assert "left out: test_calc.py" in shown and "Targets: 0" in shown and terminal.model.prompts == []
    assert "Targets: 2" in terminal("run", GOAL, *on(repo), "--dry-run", "--include-uncommitted")
    result = json.loads(terminal("run", GOAL, *on(repo), "--include-uncommitted", "--json"))
    assert (repo.read("test_calc.py", result["branch"]), repo.read("calc.py", result["branch"])) == (TESTS, FIXED)
    assert repo.git("status", "--short") == "?? test_calc.py"


def test_a_plan_file_is_carried_out(terminal, repo, tmp_path):
    (tmp_path / "plan.yaml").write_text("goal: Mend it.\nphases:\n  - key: sum\n    goal: Fix total().\n")
    terminal.use(FIX)
    assert "sum: done." in terminal("run", tmp_path / "plan.yaml", *on(repo))


def test_bad_input_gets_one_sentence_with_the_remedy(terminal, repo, tmp_path):
    empty = tmp_path / "empty"
    empty.mkdir()
    said = [terminal("run", GOAL, *on(repo), status=2)]
    terminal.use(FIX)
    said.append(terminal("run", GOAL, "--repo", empty, status=2))
    subprocess.run(["git", "init", "-q", empty], check=True)
    said.append(terminal("run", GOAL, "--repo", empty, status=2))
    said.append(terminal("run", "missing.yaml", *on(repo), status=2))
    said.append(terminal("approve", "9" * 30, status=2))
    causes = ["OPENAI_API_KEY", "git init", "no commit", "missing.yaml", "no request"]
    assert all(cause in text and text.count("\n") == 1 for cause, text in zip(causes, said, strict=True)), said


def test_ctrl_c_cancels_the_run(terminal, repo):
    asked, released = threading.Event(), threading.Event()
    terminal.use(lambda _: (asked.set(), released.wait(60), FIX)[-1])
    screen, tty = pty.openpty()
    process = terminal.start("run", GOAL, *on(repo), stdout=tty, stderr=tty)
    threading.Thread(target=lambda: [os.read(screen, 9999) for _ in iter(released.is_set, True)], daemon=True).start()
    assert asked.wait(60)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    released.set()
    assert json.loads(terminal("list", "--json"))["runs"][0]["state"] == "cancelled"


def test_a_run_whose_terminal_was_killed_is_resumed(terminal, repo):
    terminal.env["AUTOPLATFORM_LEASE_SECONDS"] = "3"
    released = threading.Event()
    terminal.use(lambda _: released.wait(60) and FIX, FIX)
    with terminal.start("run", GOAL, *on(repo)) as process:
        while not terminal.model.prompts and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    released.set()
    run = json.loads(terminal("list", "--json"))["runs"][0]["id"]
    assert f"autoplatform resume {run}" in terminal("run", GOAL, *on(repo), status=2)
    assert "was interrupted" in terminal("resume", run)


def test_odd_arguments_cause_no_traceback(terminal, tmp_path):
    assert "repository" in terminal("run", "~50% of requests fail.", "--repo", tmp_path, status=2)
    assert "UTF-8" in terminal("show", os.fsdecode(b"\xff"), status=2)
    assert "No runs" in terminal("list", "--limit", 10**30)
