import threading
import time
from decimal import Decimal

import pytest

from approvals.errors import Conflict
from runs.actions.control import Resumption, cancel, pause, resume, start_everything, stop_everything
from runs.actions.preview import preview
from runs.models import Phase, Run
from runs.specs.plans import Plan
from tests.support.model import Raw
from tests.support.platform import events, outcomes
from tests.support.repos import CALC, FIX, GOAL, MISS, Repo, whole

PRICES = {"input_price": 1000, "output_price": 1000}
HANG = whole("calc.py", "def total(prices):\n    while prices:\n        prices = prices[:]\n")


def wordy(prompt):
    """A different wrong answer each time."""
    return "Let me think. " * 20 + "\n\n" + whole("calc.py", f"def total(prices):\n    return {time.time_ns()}\n")


def test_an_estimate_above_the_cap_waits_and_approval_does_not_lift_the_cap(platform, repo):
    model = platform.model(FIX)
    run = platform.build(repo, model, token_cap=20)
    assert platform.pending(run).kind == "estimate"
    assert (platform.decide(run).reason, model.prompts) == ("budget_exhausted", [])


def test_the_token_cap_holds_with_calls_in_flight_and_a_larger_one_needs_approval(platform, repo):
    model = platform.model(wordy)
    run = platform.build(repo, model, token_cap=6000, candidates=3, max_attempts=50)
    assert run.reason == "budget_exhausted" and 0 < model.tokens_billed == run.tokens <= 6000
    model.replies = (FIX,)
    assert resume(platform.submitter, run.id, Resumption(token_cap=100_000)).state == "waiting"
    assert platform.decide(run).state == "succeeded"


def test_a_phases_own_cap_is_raised_by_approval_and_the_runs_is_not_lowered(platform, repo):
    run = platform.build(repo, platform.model(FIX), phases=[{"key": "small", "goal": "Mend calc.py.", "token_cap": 50}])
    assert run.reason == "budget_exhausted"
    resume(platform.submitter, run.id, Resumption(token_cap=20_000))
    assert platform.pending(run).reasons == ["the-submitter asks to raise the token_cap to 20,000 for each of: small."]
    run = platform.decide(run)
    assert (run.state, run.policy.token_cap) == ("succeeded", 150_000)


def test_each_try_that_may_have_been_billed_counts_against_the_cap(platform, repo):
    broken = Raw(200, '{"choices": [{"mess')
    run = platform.build(repo, platform.model(broken, FIX), merge="never")
    assert (run.state, [call.state for call in run.calls.order_by("id")]) == ("succeeded", ["lost", "answered"])
    model = platform.model(broken)
    run = platform.build(repo, model, token_cap=run.calls.first().reserved_tokens * 2)
    assert (run.reason, len(model.prompts)) == ("budget_exhausted", 2)


def test_money_is_recorded_warned_about_and_capped_across_the_month(platform, repo):
    model = platform.model(MISS, **PRICES)
    project = platform.project(repo, model, monthly_cost_cap="100", max_attempts=1)
    first = platform.settle(platform.submit(project))
    assert first.cost == first.phases.get().cost == Decimal(model.tokens_billed) / 1000
    first.calls.update(cost=90)
    second = platform.settle(platform.submit(project))
    assert [event.data["cap"] for event in events(second, "budget.warned")] == ["monthly_cost_cap"]
    first.calls.update(cost=99)
    assert (platform.settle(platform.submit(project)).reason, len(model.prompts)) == ("budget_exhausted", 2)


def test_a_model_without_a_price_does_not_slip_under_a_money_cap(platform, repo):
    model = platform.model(FIX)
    run = platform.build(repo, model, cost_cap="1")
    assert (run.reason, model.prompts) == ("preflight_failed", []) and "price" in run.detail


def test_a_time_cap_ends_a_call_in_flight(platform, repo):
    released = threading.Event()
    run = platform.build(repo, platform.model(lambda _: released.wait(60) and FIX), phase_time_cap=1)
    released.set()
    assert (run.reason, outcomes(run)) == ("budget_exhausted", ["interrupted"]) and "phase_time_cap" in run.detail


def test_cancelling_stops_a_test_that_would_never_end(platform, repo):
    run = platform.submit(platform.project(repo, platform.model(HANG)))

    def cancel_during_the_tests():
        if Phase.objects.filter(activity="Running the tests").exists():
            cancel(platform.submitter, run.id)

    assert platform.settle(run, cancel_during_the_tests).state == "cancelled"
    assert (outcomes(run), run.phases.get().state) == (["interrupted"], "cancelled")
    with pytest.raises(Conflict):
        resume(platform.submitter, run.id)


def test_a_pause_lets_the_attempt_finish_and_starts_no_other(platform, repo):
    paused = threading.Event()
    model = platform.model(lambda _: paused.wait(60) and MISS, FIX)
    run = platform.submit(platform.project(repo, model))

    def pause_during_the_call():
        if model.prompts and not paused.is_set():
            pause(platform.submitter, run.id)
            paused.set()

    assert (platform.settle(run, pause_during_the_call).reason, outcomes(run)) == ("paused", ["tests"])
    resume(platform.submitter, run.id)
    assert (platform.settle(run).state, len(model.prompts)) == ("succeeded", 2)


def test_one_switch_stops_everything_and_work_goes_on_where_it_was(platform, repo):
    model = platform.model(HANG)
    run = platform.submit(platform.project(repo, model, test_timeout=30))

    def stop_during_the_tests():
        if Phase.objects.filter(activity="Running the tests").exists():
            stop_everything(platform.admin, "Incident")

    assert (platform.settle(run, stop_during_the_tests).state, outcomes(run)) == ("running", ["interrupted"])
    start_everything(platform.admin)

    def cancel_once_it_tests_again():
        if Phase.objects.filter(activity="Running the tests").exists():
            cancel(platform.admin, run.id)

    platform.settle(run, cancel_once_it_tests_again)
    assert (len(outcomes(run)), len(model.prompts)) == (2, 1), "the stored reply is used again"


def test_a_dry_run_spends_nothing_and_learns_from_history(platform, tmp_path):
    model = platform.model(MISS)
    project = platform.project(Repo(tmp_path / "calc", CALC), model, max_attempts=1)
    found = preview(platform.submitter, project, Plan(goal=GOAL))
    assert found.targets == ["test_calc.py::test_whole", "test_calc.py::test_cents"]
    assert (found.estimate.history, model.prompts, Run.objects.count()) == (0, [], 0)
    for _ in range(3):
        platform.settle(platform.submit(project))
    estimate = preview(platform.submitter, project, Plan(goal=GOAL)).estimate
    assert (estimate.history, estimate.tokens) == (3, round(model.tokens_billed / 3))
