import time

import pytest

from approvals.errors import Conflict
from approvals.ledger.models import Event
from runs.actions.control import Resumption, resume
from runs.actions.decide import decide
from runs.actions.projects import add_project
from runs.actions.repeat import revert
from runs.models import Artifact, Delivery
from runs.specs.policy import Policy, Setup
from tests.delivery.support import delivered, killed_after_each_call, on_github
from tests.support.github import check_run
from tests.support.python import PYTHON
from tests.support.repos import FIX, FIXED, GOAL, MISS, TEST_COMMAND, whole
from tests.support.standin import Answer

DOCUMENTED = '"""Sums."""\n\n\n' + FIXED


@pytest.fixture
def start(platform, github):
    def run(*replies, goal=GOAL, **policy):
        github.model = platform.model(*replies)
        return platform.settle(platform.submit(on_github(platform, github, github.model, **policy), goal))

    return run


def resumed(platform, run):
    return platform.settle(resume(platform.admin, run.id))


def test_a_pull_request_waits_for_checks_and_approval_and_merges_the_approved_commit(platform, github, start):
    polls = iter([[], [check_run("ci", None)]])
    passed = [check_run(name, "success") for name in ("lint", "docs", "ci")]
    github.checks = lambda commit: next(polls, passed)
    run = start(
        FIX, goal=f"{GOAL}\n```\n@everyone fixes #9 [Skip CI]", merge="approval", github={"required_checks": ["ci"]}
    )
    (pull,) = github.pulls
    assert (run.state, github.count("check-runs")) == ("waiting", 4)
    assert platform.pending(run).facts["change"]["commit"] == pull["head"]["sha"]
    for told in (
        "````text\n" + run.goal,
        "test_cents",
        "Score: 10/10",
        "Attempts: 1",
        github.git("log", "-1", "--format=%B", run.branch).splitlines()[-1],
    ):
        assert told in pull["body"]
    assert "(Skip CI)" in github.git("log", "-1", run.branch)
    assert [status["state"] for status in github.statuses] == ["pending"]

    run = platform.decide(run)
    assert (run.state, run.commit) == ("succeeded", github.git("rev-parse", "main"))
    assert github.git("show", "main:calc.py") == FIXED.strip()
    assert "Approved-by: the-approver" in github.git("log", "-1", "main")
    assert delivered(run) == ["branch done", "status done", "pull_request done", "status done", "merge done"]
    stored = [*(a.data for a in Artifact.objects.all()), *(e.encode() for e in Event.objects.all())]
    assert github.token not in repr([stored, list(Delivery.objects.values())])


def test_a_failed_check_goes_back_to_the_builder_and_updates_the_same_pull_request(github, start):
    github.log = (
        "2027-01-01T00:00:00.0Z \x1b[31mD100 wants a docstring\n2027-01-01T00:00:01.0Z ##[error]Exit 1\nclean-up"
    )
    documented = lambda commit: "Sums" in github.git("show", f"{commit}:calc.py")  # noqa: E731
    github.checks = lambda commit: [check_run("lint", "success" if documented(commit) else "failure", "1 problem")]
    run = start(FIX, whole("calc.py", DOCUMENTED))
    assert (run.state, len(github.pulls)) == ("succeeded", 1)
    assert "lint:\n1 problem\ncalc.py:1: Missing docstring\nD100 wants a docstring" in github.model.prompts[1]
    assert "Attempts: 2" in github.pulls[0]["body"]
    assert github.git("show", "main:calc.py") == DOCUMENTED.strip()


def test_the_output_of_checks_is_withheld_where_tests_are_hidden(github, start):
    results = iter(["failure"])
    github.checks = lambda commit: [check_run("ci", next(results, "success"), "assert secret == 42")]
    start(FIX, whole("calc.py", DOCUMENTED), hidden_tests=["test_hidden.py"])
    assert "fail on GitHub: ci" in github.model.prompts[1] and "secret == 42" not in github.model.prompts[1]


def test_a_risky_change_is_not_pushed_before_its_approval(platform, github, start):
    run = start(FIX, protected_paths=["calc.py"])
    assert (run.state, github.git("branch", "--list", "autoplatform/*")) == ("waiting", "")
    assert platform.decide(run).state == "succeeded"


def test_obstacles_on_github_hold_the_run_until_it_is_resumed(platform, github, start):
    github.checks = lambda commit: [check_run("ci", "cancelled")]
    run = start(FIX, github={"checks_seconds": 0.05})
    assert (run.state, run.reason) == ("waiting", "checks_stalled")
    github.checks = lambda commit: [check_run("ci", None)]
    assert "No result from ci" in resumed(platform, run).detail
    github.checks, github.rule = lambda commit: [], "At least 1 approving review is required"
    assert github.rule in resumed(platform, run).detail
    github.rule = ""
    github.refuse("GET .*/pulls/1", Answer(403, {"message": "You have exceeded a secondary rate limit"}))
    github.refuse("PUT", Answer(502))
    github.after = lambda call: time.sleep(0.06 if len(github.faults) == 1 else 0)
    assert resumed(platform, run).reason == "github_unavailable"
    assert resumed(platform, run).state == "succeeded"


def test_a_commit_added_to_the_branch_after_approval_is_never_merged(platform, github, repo, start):
    run = start(FIX, merge="approval")
    theirs = github.git("commit-tree", "main^{tree}", "-p", run.branch, "-m", "Not approved")
    github.git("update-ref", f"refs/heads/{run.branch}", theirs)
    assert platform.decide(run).reason == "branch_taken"
    assert github.git("rev-parse", "main", run.branch).split() == [repo.start, theirs]


def test_a_moved_base_is_tested_again_and_keeps_its_approval(platform, github, repo, start):
    run = start(FIX, merge="approval")
    theirs = repo.commit({"other.txt": "x"})
    repo.git("push", "-q", "origin", "main")
    run = platform.decide(run)
    assert (run.state, run.base, len(github.pulls)) == ("succeeded", theirs, 1)


def test_a_base_that_moves_during_the_merge_is_reported_and_not_released(platform, github, repo, start):
    def move_base(call):
        if b'"success"' in call.body:
            repo.commit({"other.txt": "x"})
            repo.git("push", "-q", "origin", "main")

    github.after = move_base
    run = start(FIX, tag={})
    assert "not those that were tested" in run.detail
    assert github.git("tag") == ""
    with pytest.raises(Conflict, match="Other work was merged"):
        revert(platform.admin, run.id)


def test_what_a_person_does_on_github_is_respected(platform, github, start):
    run = start(FIX, merge="approval")
    github.pulls[0]["state"] = "closed"
    run = platform.decide(run)
    assert (run.state, run.reason) == ("failed", "rejected")
    github.rule = "Reviews are required"
    assert resumed(platform, run).state == "waiting"
    commit = github.merge(github.pulls[1])
    run = resumed(platform, run)
    assert (run.state, run.commit) == ("succeeded", commit) and "by a person" in run.detail


def test_a_failed_run_opens_a_draft_that_becomes_the_pull_request(platform, github, start):
    run = start(MISS, FIX, max_attempts=1, merge="never", github={"draft_on_failure": True})
    (pull,) = github.pulls
    assert (run.state, pull["draft"]) == ("failed", True)
    assert "Still failing: test_calc.py::test_cents" in pull["body"]
    assert "[skip ci]" in github.git("log", "-1", run.branch)
    assert resumed(platform, run).state == "succeeded"
    assert (len(github.pulls), pull["draft"], pull["state"]) == (1, False, "open")


def test_a_failed_run_pushes_no_workflow_that_nobody_approved(github, start):
    workflow = ".github/workflows/new.yml"
    run = start(MISS + whole(workflow, "on: create\n"), max_attempts=1)
    assert github.git("diff", "--name-only", "main", run.branch) == "calc.py" and workflow in run.detail


def test_a_merge_that_github_puts_off_is_tried_again_but_not_for_ever(github, start):
    for answer in (Answer(405, {"message": "Base branch was modified."}), Answer(409)) * 500:
        github.refuse("PUT", answer)
    assert start(FIX, github={"checks_seconds": 2, "poll_seconds": 0.2}).reason == "github_unavailable"


def test_a_kill_after_each_call_leaves_one_pull_request_one_merge_and_one_tag(platform, github, repo, start):
    github.git("tag", "v1.9.0")
    github.git("tag", "v1.10.3")
    run = start(FIX, protected_paths=["calc.py"], tag={"bump": "minor"})
    request = platform.pending(run)
    decide(platform.approver, request.pk, "approve", request.digest)
    calls = killed_after_each_call(lambda: platform.settle(run), github)
    run.refresh_from_db()
    assert run.state == "succeeded"
    assert len(calls) == 6 == github.count("^(POST|PUT) (?!.*upload-pack)")
    assert (len(github.pulls), len(github.statuses), github.git("rev-parse", "main^")) == (1, 2, repo.start)
    assert github.git("tag", "--points-at", run.commit) == "v1.11.0"
    assert github.git("cat-file", "-t", "v1.11.0") == "tag"
    assert delivered(run) == [
        "branch done",
        "status done",
        "pull_request done",
        "status done",
        "merge done",
        "tag done",
    ]
    assert run.deliveries.get(kind="merge").approval == request


def test_guidance_after_a_push_that_failed_delivers_the_new_result(platform, repo, git_server):
    setup = Setup.parse({"test_command": TEST_COMMAND, "python": PYTHON})
    policy = Policy.parse({"builder": platform.model(FIX, whole("calc.py", DOCUMENTED)).name, "merge": "never"})
    project = add_project(platform.admin, "calc", git_server.host(repo), setup, policy, "GIT_TOKEN")
    git_server.refuse("POST .*receive-pack", Answer(500), times=100)
    run = platform.settle(platform.submit(project))
    assert (run.state, delivered(run)) == ("failed", ["branch intended"])
    git_server.faults.clear()
    run = platform.settle(resume(platform.admin, run.id, Resumption(guidance="Add a docstring.")))
    assert git_server.git("show", f"{run.branch}:calc.py") == DOCUMENTED.strip()
