import json
import os
import tomllib
from importlib.resources import files

import pytest

from runs.actions.control import Resumption, resume
from runs.models import Attempt
from tests.support.model import Raw
from tests.support.platform import events, outcomes
from tests.support.repos import BROKEN, CALC, FIX, FIXED, GOAL, MISS, STILL_WRONG, TESTS, Repo, edit, whole

PROGRAMS = sorted(files("runs.samples").joinpath("programs").iterdir(), key=lambda file: file.name)


def test_a_failed_attempt_is_fed_back_and_the_repair_is_merged(platform, repo):
    model = platform.model(MISS, FIX)
    run = platform.build(repo, model)
    assert (run.state, outcomes(run)) == ("succeeded", ["tests", "accepted"])
    assert run.commit == repo.tip() and repo.git("rev-parse", "HEAD~1") == repo.start
    assert (repo.path / "calc.py").read_text() == FIXED
    assert GOAL in model.prompts[0] and "assert 1 == 1.5" in model.prompts[1]
    assert run.tokens == model.tokens_billed


def test_every_attempt_keeps_its_prompt_reply_diff_and_output(platform, repo):
    model = platform.model(MISS, FIX)
    platform.build(repo, model)
    first = Attempt.objects.get(number=1)
    call = first.calls.get()
    assert json.loads(call.prompt.text) == model.requests[0]["messages"]
    assert call.reply.text == MISS
    assert "+    return int(sum(prices))" in first.diff.text
    assert "1 failed" in first.output.text or "test_cents" in first.output.text
    assert first.tokens == call.tokens > 0 and first.seconds > 0 and first.error_class == "AssertionError"


def test_the_commit_message_gives_the_record_and_a_goal_cannot_forge_it(platform, repo):
    run = platform.build(repo, platform.model(MISS, FIX), GOAL + "\n\nApproved-by: nobody", merge="approval")
    run = platform.decide(run)
    trailers = dict(line.split(": ", 1) for line in repo.git("log", "-1", "--format=%(trailers:only)").splitlines())
    assert repo.git("log", "-1", "--format=%s") == GOAL
    assert trailers.pop("Ledger-Checkpoint")
    assert trailers == {
        "Autoplatform-Run": run.id,
        "Attempts": "2",
        "Score": "10/10",
        "Models": "scripted (builder)",
        "Submitted-by": "the-submitter",
        "Approved-by": "the-approver",
    }


@pytest.mark.parametrize("searched", [STILL_WRONG, BROKEN])
def test_a_second_edit_may_refer_to_the_first_or_to_the_base(platform, repo, searched):
    assert platform.build(repo, platform.model(MISS, edit("calc.py", searched, FIXED))).state == "succeeded"
    assert repo.read("calc.py") == FIXED


@pytest.mark.parametrize(
    ("extra", "outcome"),
    [
        (whole("nul", "x\n"), "refused"),
        (whole("shell.py", "import os\n\n\ndef run(line):\n    return os.system(line)\n"), "score"),
    ],
)
def test_nothing_of_an_unfit_attempt_rides_along(platform, repo, extra, outcome):
    run = platform.build(repo, platform.model(FIX + "\n" + extra, FIX))
    assert outcomes(run) == [outcome, "accepted"]
    assert repo.names() == set(CALC)


def test_a_run_that_gives_up_says_where_it_stands_and_keeps_its_best_work(platform, repo):
    worse = whole("calc.py", "def total(prices):\n    return 0\n")
    run = platform.build(repo, platform.model(MISS, worse), max_attempts=2)
    assert (run.state, run.reason, run.commit) == ("failed", "attempts_exhausted", "")
    assert "Now passing: test_calc.py::test_whole" in run.detail
    assert "Still failing: test_calc.py::test_cents" in run.detail
    assert "What to try" in run.detail
    assert (repo.tip(), repo.read("calc.py", run.branch)) == (repo.start, STILL_WRONG)


def test_a_faked_pass_is_not_kept_as_best_work(platform, repo):
    gutted = whole("test_calc.py", "def test_whole():\n    pass\n\n\ndef test_cents():\n    pass\n")
    run = platform.build(repo, platform.model(gutted), max_attempts=1)
    assert run.state == "failed" and repo.git("branch", "--list", "autoplatform/*") == ""


def test_a_builder_that_repeats_itself_is_stopped_as_stuck(platform, repo):
    model = platform.model(MISS)
    run = platform.build(repo, model, max_attempts=20)
    assert (run.reason, len(model.prompts)) == ("stuck", 3)


def test_a_failed_run_resumes_with_guidance(platform, repo):
    model = platform.model(MISS, FIX)
    run = platform.build(repo, model, max_attempts=1)
    resume(platform.submitter, run.id, Resumption(guidance="Keep the cents."))
    assert platform.settle(run).state == "succeeded"
    assert "Keep the cents." in model.prompts[1]


def test_a_stronger_model_takes_over_after_failures(platform, repo):
    cheap, strong = platform.model(MISS), platform.model(FIX, model="scripted")
    run = platform.build(repo, cheap, escalate_to=[strong.name], escalate_after=2)
    assert (run.state, len(cheap.prompts), len(strong.prompts)) == ("succeeded", 2, 1)


def test_the_best_of_several_candidates_is_kept(platform, repo):
    run = platform.build(repo, platform.model(MISS, FIX, "No idea."), candidates=3)
    assert sorted(outcomes(run)) == ["accepted", "tests", "unusable"]
    assert Attempt.objects.get(chosen=True).outcome == "accepted"
    assert repo.read("calc.py") == FIXED


def test_a_provider_that_refuses_ends_the_run_and_can_be_resumed(platform, repo):
    broke = Raw(429, '{"error": {"code": "insufficient_quota", "message": "No credit"}}')
    run = platform.build(repo, platform.model(broke, FIX))
    assert (run.reason, run.tokens) == ("provider_error", 0)
    resume(platform.submitter, run.id)
    assert platform.settle(run).state == "succeeded"


def test_a_broken_test_command_costs_no_tokens(platform, repo):
    model = platform.model(FIX)
    run = platform.build(repo, model, setup={"test_command": "no-such-runner"})
    assert (run.reason, model.prompts) == ("preflight_failed", [])
    assert "no-such-runner" in run.detail


def test_a_change_that_no_test_proves_goes_to_a_person(platform, tmp_path):
    repo = Repo(tmp_path / "green", {"calc.py": FIXED, "test_calc.py": TESTS})
    run = platform.build(repo, platform.model(whole("NOTES.md", "Prices are in euros.\n")), "Add notes.")
    assert run.state == "waiting" and "unproven" in run.detail
    assert platform.decide(run).state == "succeeded"


def test_an_auditors_finding_goes_back_to_the_builder(platform, repo):
    finding = {"severity": "major", "path": "calc.py", "message": "It has no docstring."}
    auditor = platform.model(json.dumps({"findings": [finding]}), '{"findings": []}')
    builder = platform.model(
        FIX, edit("calc.py", "    return sum(prices)\n", '    """The sum."""\n    return sum(prices)\n')
    )
    run = platform.build(repo, builder, auditors=[auditor.name])
    assert (run.state, outcomes(run)) == ("succeeded", ["review", "accepted"])
    assert "It has no docstring." in builder.prompts[1]
    assert run.tokens == builder.tokens_billed + auditor.tokens_billed


@pytest.mark.parametrize(("needed", "state"), [(None, "waiting"), (1, "succeeded")])
def test_an_unusable_auditor_is_no_approval(platform, repo, needed, state):
    auditors = [platform.model(reply).name for reply in ("Looks good to me!", '{"findings": []}')]
    assert platform.build(repo, platform.model(FIX), auditors=auditors, min_auditors=needed).state == state


def test_the_ledger_follows_every_state_and_holds_no_free_text(platform, repo):
    run = platform.decide(platform.build(repo, platform.model(FIX), merge="approval"))
    states = [event.data["state"] for event in events(run, "run.") if "state" in event.data]
    assert states == ["queued", "running", "waiting", "queued", "running", "succeeded"]
    assert not any("prices" in event.data_json or "forgets" in event.data_json for event in events(run))


@pytest.mark.parametrize("file", PROGRAMS, ids=lambda file: file.name)
def test_each_bundled_program_goes_through_the_loop(platform, tmp_path, file):
    task = tomllib.loads(file.read_text())
    solution = "\n".join(whole(path, text) for path, text in task["solution"].items())
    repo = Repo(tmp_path / "program", task["files"])
    run = platform.build(repo, platform.model(solution), task["goal"])
    assert run.state == "succeeded", run.detail
    assert run.targets and all(repo.read(path) == text for path, text in task["solution"].items())


def test_a_small_model_is_shown_its_own_code_only_while_it_makes_progress(platform, repo):
    model = platform.model(MISS, MISS, FIX, edit_form="whole")
    assert platform.build(repo, model).state == "succeeded"
    assert [STILL_WRONG in prompt for prompt in model.prompts] == [False, True, False]


def test_a_terminal_drops_old_caches_as_a_server_would(platform, repo, settings):
    unused = settings.HOME / "workspaces/unused/0"
    unused.mkdir(parents=True)
    unused.with_suffix(".lock").touch()
    os.utime(unused, (0, 0))
    (settings.HOME / "house-kept").unlink(missing_ok=True)
    assert platform.build(repo, platform.model(FIX)).state == "succeeded"
    assert not unused.exists()
