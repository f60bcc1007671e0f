from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import ApprovalRequest
from approvals.requests import expire_due
from runs.actions.control import cancel, resume
from runs.actions.decide import decide, settle
from runs.actions.projects import set_policy
from runs.actions.purge import purge_expired
from runs.actions.repeat import replay, revert
from runs.models import ModelCall
from tests.support.platform import events
from tests.support.repos import BROKEN, CALC, FIX, FIXED, MISS, Repo, edit, whole


@pytest.fixture
def waiting(platform, repo):
    run = platform.build(repo, platform.model(FIX), merge="approval")
    assert (run.state, repo.tip()) == ("waiting", repo.start)
    return run


def test_a_rejected_change_is_not_merged(platform, repo, waiting):
    run = platform.decide(waiting, "reject", "Not now.")
    assert (run.state, run.reason, repo.tip()) == ("failed", "rejected", repo.start)


def test_requested_changes_go_to_the_builder_and_are_approved_anew(platform, repo):
    model = platform.model(FIX, edit("calc.py", "def total(prices):\n", 'def total(prices):\n    """The sum."""\n'))
    run = platform.build(repo, model, merge="approval")
    first = platform.pending(run)
    run = platform.decide(run, "request_changes", "Add a docstring.")
    assert "Add a docstring." in model.prompts[1]
    assert platform.pending(run).digest != first.digest and repo.tip() == repo.start
    assert platform.decide(run).state == "succeeded"
    assert repo.read("calc.py") == 'def total(prices):\n    """The sum."""\n    return sum(prices)\n'


def test_an_approval_is_carried_over_an_unrelated_commit(platform, repo, waiting):
    moved = repo.commit({"notes.txt": "later\n"})
    run = platform.decide(waiting)
    assert run.state == "succeeded" and repo.git("rev-parse", "HEAD~1") == moved
    [carried] = events(run, "approval.carried")
    assert carried.data["tree"] == repo.git("rev-parse", "HEAD^{tree}") != carried.data["approved_tree"]


def test_a_conflicting_commit_means_another_attempt_and_another_approval(platform, repo):
    run = platform.build(repo, platform.model(FIX), merge="approval")
    moved = repo.commit({"calc.py": BROKEN.replace(":-1", "1:")})
    run = platform.decide(run)
    assert (run.state, repo.tip()) == ("waiting", moved)
    assert platform.decide(run).state == "succeeded" and repo.read("calc.py") == FIXED
    assert platform.settle(replay(platform.auditor, run.id)).state == "succeeded"


def test_a_change_that_breaks_a_later_commits_test_is_not_merged(platform, repo, waiting):
    moved = repo.commit({"test_later.py": "from calc import total\n\n\ndef test_one():\n    assert total([5]) == 0\n"})
    assert platform.decide(waiting).state == "failed" and repo.tip() == moved


def test_facts_edited_after_the_decision_approve_nothing(platform, repo, waiting):
    request = platform.pending(waiting)
    decide(platform.approver, request.pk, "approve", request.digest)
    ApprovalRequest.objects.update(facts=request.facts | {"policy_version": 7})
    assert (platform.settle(waiting).state, repo.tip()) == ("waiting", repo.start)


def test_expiry_never_approves_and_resuming_asks_again(platform, repo, waiting):
    ApprovalRequest.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    expire_due(settle)
    assert (platform.settle(waiting).reason, repo.tip()) == ("approval_expired", repo.start)
    resume(platform.submitter, waiting.id)
    assert platform.decide(platform.settle(waiting)).state == "succeeded"


def test_cancelling_withdraws_the_request(platform, waiting):
    request = platform.pending(waiting)
    with pytest.raises(Forbidden):
        cancel(platform.approver, waiting.id)
    assert cancel(platform.submitter, waiting.id).state == "cancelled"
    with pytest.raises(Conflict):
        decide(platform.approver, request.pk, "approve", request.digest)


def test_uncommitted_work_in_the_way_holds_the_merge(platform, repo, waiting):
    repo.write({"calc.py": "# mine\n" + BROKEN})
    run = platform.decide(waiting)
    assert (run.reason, (repo.path / "calc.py").read_text()) == ("checkout_in_the_way", "# mine\n" + BROKEN)
    repo.git("checkout", "calc.py")
    resume(platform.submitter, run.id)
    assert platform.settle(run).commit == repo.tip() != repo.start


def test_the_same_goal_is_refused_while_it_is_live_or_done(platform, repo, waiting):
    with pytest.raises(Conflict, match=waiting.id):
        platform.submit(waiting.project)
    platform.decide(waiting)
    with pytest.raises(Conflict, match="already succeeded"):
        platform.submit(waiting.project)
    cancel(platform.submitter, platform.submit(waiting.project, force=True).id)
    repo.commit({"notes.txt": "later\n"})
    assert platform.submit(waiting.project).state == "queued"


def test_a_builder_may_hand_over_and_get_an_answer(platform, repo):
    model = platform.model("HANDOVER: Should the total include tax?", FIX)
    run = platform.build(repo, model, max_attempts=1)
    assert run.state == "waiting" and "include tax" in platform.pending(run).reasons[0]
    assert platform.decide(run, comment="No tax.").state == "succeeded"
    assert "No tax." in model.prompts[1]


def test_a_merged_run_is_reverted_under_approval(platform, repo):
    original = platform.build(repo, platform.model(FIX))
    repo.commit({"notes.txt": "later\n"})
    run = platform.settle(revert(platform.submitter, original.id))
    assert run.state == "waiting" and repo.read("calc.py") == FIXED
    assert platform.decide(run).state == "succeeded"
    assert (repo.read("calc.py"), repo.names()) == (BROKEN, {*CALC, "notes.txt"})


def test_a_replay_makes_the_same_tree_with_no_model_and_no_delivery(platform, repo):
    model = platform.model(MISS, FIX)
    original = platform.build(repo, model, merge="approval")
    repo.commit({"notes.txt": "later\n"})
    original, tip = platform.decide(original), repo.tip()
    run = platform.settle(replay(platform.auditor, original.id))
    assert run.state == "succeeded" and repo.git("rev-parse", "HEAD^{tree}") in run.detail
    assert (len(model.prompts), repo.tip(), run.deliveries.count()) == (2, tip, 0)


def test_a_replay_of_altered_replies_differs(platform, repo):
    from runs.models import Artifact

    original = platform.build(repo, platform.model(FIX))
    ModelCall.objects.update(reply=Artifact.store(whole("calc.py", FIXED + "# more\n")))
    assert platform.settle(replay(platform.admin, original.id)).reason == "replay_differs"


def test_purging_spares_text_that_a_live_run_shares(platform, repo, tmp_path):
    done = platform.build(repo, platform.model(MISS, FIX))
    live = platform.build(Repo(tmp_path / "other", CALC), platform.model(FIX), merge="approval")
    assert purge_expired(older_than=timedelta(0)) == 1
    assert [call.reply.text for call in done.calls.order_by("id")] == ["", FIX]
    assert not live.calls.get().prompt.purged


def test_weakening_a_policy_needs_a_second_person(platform, repo):
    project = platform.project(repo, platform.model(FIX), merge="approval")
    setup, policy = project.version.setup, project.version.policy
    assert set_policy(platform.admin, project, setup, policy.model_copy(update={"token_cap": 1000})).state == "adopted"
    assert set_policy(platform.admin, project, setup, policy.model_copy(update={"merge": "auto"})).state == "proposed"
    request = ApprovalRequest.objects.get(kind="policy")
    with pytest.raises(Forbidden):
        decide(platform.admin, request.pk, "approve", request.digest)
    project.refresh_from_db()
    assert project.version.policy.merge == "approval"
    decide(platform.approver, request.pk, "approve", request.digest)
    project.refresh_from_db()
    assert (project.version.number, project.version.policy.merge) == (3, "auto")


def test_a_policy_names_what_is_wrong_with_it(platform, repo):
    model = platform.model(FIX)
    with pytest.raises(Invalid, match="max_atempts: unknown key"):
        platform.project(repo, model, max_atempts=2)
    with pytest.raises(Invalid, match="no provider called nobody"):
        platform.project(repo, model, auditors=["nobody"])


def test_an_approval_in_place_of_an_auditors_is_carried_over_an_unrelated_commit(platform, repo):
    run = platform.build(repo, platform.model(FIX), auditors=[platform.model("No idea.").name])
    repo.commit({"notes.txt": "later\n"})
    assert platform.decide(run).state == "succeeded"


def test_what_a_person_rejected_never_merges_by_itself(platform, repo):
    run = platform.build(repo, platform.model(FIX), merge="approval")
    platform.decide(run, "reject")
    old = run.project.version
    set_policy(platform.admin, run.project, old.setup, old.policy.model_copy(update={"merge": "auto"}))
    change = ApprovalRequest.objects.get(kind="policy")
    decide(platform.approver, change.pk, "approve", change.digest)
    resume(platform.submitter, run.id)
    assert (platform.settle(run).state, repo.tip()) == ("waiting", repo.start)
    assert "turned down" in platform.pending(run).reasons[0]
    assert platform.decide(run).state == "succeeded"
