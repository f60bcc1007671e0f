import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.errors import Conflict
from approvals.models import ApprovalRequest
from runs.actions.control import Resumption, pause, resume, start_everything, stop_everything
from runs.actions.decide import decide
from runs.actions.projects import set_policy
from runs.coding.proof.baseline import measure_baseline
from runs.engine import phases
from runs.models import ModelCall, Run
from sandbox.backends.protocol import SandboxError
from tests.support.platform import events
from tests.support.repos import BROKEN, FIX, FIXED, MISS, whole

DOCUMENTED = FIXED.replace(":\n", ':\n    """The sum."""\n')
GUIDANCE = Resumption(guidance="Add a docstring.")


def obedient(prompt):
    return whole("calc.py", DOCUMENTED) if GUIDANCE.guidance in prompt else FIX


def change_policy(platform, project, setup=(), **policy):
    old = project.version
    set_policy(platform.admin, project, old.setup.model_copy(update=dict(setup)), old.policy.model_copy(update=policy))


@pytest.fixture
def breaks_once(monkeypatch):
    """The first attempt is paid for and judged, and breaks off before it is stored."""

    def break_off(*_):
        monkeypatch.setattr(phases, "store_round", store_round)
        raise SandboxError("The sandbox is gone.")

    store_round = phases.store_round
    monkeypatch.setattr(phases, "store_round", break_off)


@pytest.mark.parametrize("at_once", [False, True])
def test_guidance_is_followed_though_the_paused_attempt_passes(platform, repo, at_once):
    paused = threading.Event()
    model = platform.model(lambda _: paused.wait(60) and FIX, obedient)
    run = platform.submit(platform.project(repo, model))

    def pause_during_the_call():
        if model.prompts and not paused.is_set():
            pause(platform.submitter, run.id)
            if at_once:
                resume(platform.submitter, run.id, GUIDANCE)
            paused.set()

    if platform.settle(run, pause_during_the_call).reason == "paused":
        resume(platform.submitter, run.id, GUIDANCE)
    assert (platform.settle(run).state, repo.read("calc.py")) == ("succeeded", DOCUMENTED)


@pytest.mark.parametrize(("resumption", "result", "calls"), [(Resumption(), FIXED, 1), (GUIDANCE, DOCUMENTED, 2)])
def test_a_stored_reply_serves_unless_guidance_came_after_it(platform, repo, breaks_once, resumption, result, calls):
    model = platform.model(obedient)
    run = resume(platform.submitter, platform.build(repo, model).id, resumption)
    assert (platform.settle(run).state, repo.read("calc.py"), len(model.prompts)) == ("succeeded", result, calls)


def test_an_auditors_stored_answer_covers_only_the_patch_that_it_read(platform, repo, breaks_once):
    auditor = platform.model('{"findings": []}')
    run = platform.build(repo, platform.model(FIX, whole("calc.py", DOCUMENTED)), auditors=[auditor.name])
    ModelCall.objects.filter(role="builder").update(key="gone")  # an outside agent starts afresh like this
    resume(platform.submitter, run.id)
    assert platform.settle(run).state == "succeeded" and "The sum." in auditor.prompts[-1]


def test_a_failed_run_resumes_under_the_newest_policy(platform, repo):
    project = platform.project(repo, platform.model(MISS, FIX), max_attempts=1)
    run = platform.settle(platform.submit(project))
    change_policy(platform, project, merge="approval")
    resume(platform.submitter, run.id)
    assert (platform.settle(run).reason, repo.tip()) == ("merge_approval", repo.start)
    assert events(run, "run.repinned")[0].data["policy_version"] == 2


def test_a_run_whose_targets_came_from_another_test_command_is_not_resumed(platform, repo):
    project = platform.project(repo, platform.model("I cannot."), max_attempts=1)
    run = platform.settle(platform.submit(project))
    change_policy(platform, project, {"test_command": "python -m unittest"})
    change = ApprovalRequest.objects.get(kind="policy")
    decide(platform.approver, change.pk, "approve", change.digest)
    with pytest.raises(Conflict, match="Submit the goal again"):
        resume(platform.submitter, run.id)


def test_time_under_the_stop_switch_does_not_count_against_a_run(platform, repo, monkeypatch):
    run = platform.submit(platform.project(repo, platform.model(FIX)))
    now = timezone.now()
    Run.objects.update(state="running", running_since=now - timedelta(seconds=100))
    stop_everything(platform.admin)
    monkeypatch.setattr(timezone, "now", lambda: now + timedelta(hours=1))
    start_everything(platform.admin)
    run.refresh_from_db()
    assert 100 <= run.seconds_used < 1000


@pytest.mark.parametrize("anew", [False, True])
def test_tests_that_failed_for_want_of_something_on_the_machine_prove_nothing_later(platform, repo, monkeypatch, anew):
    def on_a_broken_machine(tester, tree, *rest, **options):
        return measure_baseline(tester, tree.with_files({"calc.py": BROKEN.encode()}), *rest, **options)

    tip, model = repo.commit({"calc.py": FIXED}), platform.model("I cannot.", whole("calc.py", DOCUMENTED))
    with monkeypatch.context() as patch:
        patch.setattr("runs.work.workbench.measure_baseline", on_a_broken_machine)
        run = platform.build(repo, model, max_attempts=1)
    run = platform.settle(platform.submit(run.project) if anew else resume(platform.submitter, run.id))
    assert "unproven" in run.detail and repo.tip() == tip


def test_a_reply_on_which_every_worker_died_is_not_used_again(platform, repo, breaks_once):
    model = platform.model(FIX)
    run = platform.build(repo, model)
    run.phases.update(reason="crashed")
    resume(platform.submitter, run.id)
    assert (platform.settle(run).state, len(model.prompts)) == ("succeeded", 2)
