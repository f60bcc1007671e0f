import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from runs.api import access, following
from tests.api.conftest import error
from tests.support.repos import GOAL


def test_a_run_goes_from_estimate_through_approval_to_revert(live):
    body = {"project": live.project.name, "goal": GOAL}
    preview = live.submitter.post("runs/estimate/", body).json()
    assert len(preview["targets"]) == 2 and preview["estimate"]["tokens"] > 0
    assert not live.model.prompts and not live.auditor.results("runs/")

    answer = live.submitter.post("runs/", body)
    assert (answer.status_code, answer.json()["state"], answer.json()["commit"]) == (201, "queued", None)
    run = live.platform.settle(live.project.runs.get())
    [number] = live.approver.results(f"approvals/?run={run.id}&state=pending")
    request = live.approver.get(f"approvals/{number}/")
    assert "+    return sum(prices)" in request["diff"]
    path, decision = f"approvals/{number}/decide/", {"decision": "approve", "digest": request["digest"]}
    assert error(live.submitter.post(path, decision)) == (403, "forbidden")
    assert error(live.approver.post(path, decision | {"digest": "0"})) == (409, "digest_differs")
    assert live.approver.post(path, decision).json()["decisions"][0]["actor"] == "the-approver"
    assert error(live.approver.post(path, decision)) == (409, "not_pending")
    assert len(live.auditor.results("events/?kind=approval.refused")) == 3

    live.platform.settle(run)
    done = live.auditor.get(f"runs/{run.id}/")
    assert (done["state"], done["commit"], done["tokens"]) == ("succeeded", live.repo.tip(), live.model.tokens_billed)
    assert [phase["state"] for phase in done["phases"]] == ["succeeded"]
    attempt = live.auditor.get(f"attempts/{live.auditor.results(f'attempts/?run={run.id}')[0]}/")
    call = live.auditor.get(f"calls/{live.auditor.results(f'calls/?run={run.id}')[0]}/")
    assert attempt["diff"] == request["diff"] and GOAL in call["prompt"]
    for commit in (done["commit"][:8].upper(), attempt["commit"]):
        assert live.auditor.results(f"runs/?commit={commit}") == [run.id]
    assert run.id in live.auditor.results("events/?file=calc.py", "run")
    assert live.submitter.post(f"runs/{run.id}/revert/").json()["reverts"] == run.id
    assert live.submitter.post(f"runs/{run.id}/replay/").json()["replay_of"] == run.id


def test_a_duplicate_is_refused_unless_forced(world):
    body = {"project": world.project.name, "goal": GOAL}
    statuses = [
        world.submitter.post("runs/", body | more).status_code for more in ({"force": True}, {}, {"force": True})
    ]
    assert statuses == [201, 409, 201]


def test_a_plan_that_does_not_fit_together_is_refused_by_place(world):
    phases = [{"key": "a", "goal": "A", "depends_on": ["b"]}, {"key": "b", "goal": "B"}]
    body = {"project": world.project.name, "goal": GOAL}
    refused = world.submitter.post("runs/", body | {"phases": phases[:1]})
    assert refused.json()["error"]["message"].startswith("phases[0].depends_on")
    assert world.submitter.post("runs/", body | {"project": "absent"}).status_code == 400
    added = world.submitter.post("runs/", body | {"phases": phases}).json()
    assert {phase["key"]: phase["depends_on"] for phase in added["phases"]} == {"a": ["b"], "b": []}


def test_a_run_is_paused_resumed_with_guidance_and_cancelled(world):
    path = f"runs/{world.platform.submit(world.project).id}"
    assert world.submitter.post(f"{path}/resume/").status_code == 409
    assert world.submitter.post(f"{path}/pause/").json()["reason"] == "paused"
    assert world.submitter.post(f"{path}/resume/", {"guidance": "Mind the cents."}).json()["guidance"] == [
        "Mind the cents."
    ]
    assert world.submitter.post(f"{path}/cancel/", {}).json()["state"] == "cancelled"
    assert world.submitter.post(f"{path}/cancel/").status_code == 409


def test_a_follower_waits_for_the_next_event_and_is_told_when_no_more_will_come(live, monkeypatch):
    run = live.platform.submit(live.project)
    first = live.submitter.get(f"runs/{run.id}/events/")
    assert [event["kind"] for event in first["results"]] == ["run.submitted"]
    assert live.submitter.get(first["next"] + "&wait=0")["results"] == []

    def follow():
        try:
            return live.submitter.get(first["next"])
        finally:
            connection.close()

    monkeypatch.setattr(following, "_waiting", place := threading.BoundedSemaphore(1))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(follow)
        while place._value and not waiting.done():
            threading.Event().wait(0.01)
        turned_away = live.auditor.call("GET", first["next"])
        assert (turned_away.json()["results"], turned_away["Retry-After"]) == ([], "1")
        live.submitter.post(f"runs/{run.id}/cancel/")
        last = waiting.result()
    assert (last["results"][-1]["kind"], last["state"], last["next"]) == ("run.cancelled", "cancelled", None)


def test_long_requests_cannot_take_every_thread(world, monkeypatch):
    monkeypatch.setattr(access, "_slow_requests", threading.BoundedSemaphore(0))
    assert error(world.submitter.post("runs/estimate/", {"project": world.project.name, "goal": GOAL}))[0] == 429


def test_runs_before_a_date_are_found_whatever_the_order_of_their_ids(world):
    runs = [world.platform.submit(world.project, force=True).id for _ in range(3)]
    for run, day in zip(runs, (2, 1, 3), strict=True):
        world.project.runs.filter(pk=run).update(created_at=f"2020-01-0{day}T00:00Z")
    assert world.auditor.results("runs/?before=2020-01-03&order=oldest") == runs[:2]
    assert world.auditor.results("runs/?before=2020-01-01") == []


def test_a_capability_that_was_removed_is_listed_only_on_request(world):
    removed = world.rows()["capabilities"]
    world.project.capabilities.update(state="retired")
    assert world.auditor.results("capabilities/") == []
    assert world.auditor.results("capabilities/?state=retired") == [world.auditor.get(f"capabilities/{removed}/")["id"]]
