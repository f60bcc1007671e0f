"""Starting, steering and deciding real runs."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from approvals.ledger.keys import signer
from runs.admin.text import url_of
from runs.evidence.bundle import Bundle, verify_bundle
from runs.models import Artifact, Attempt, Run, StopSwitch
from tests.admin.conftest import filled, text_of
from tests.support.repos import FIX, FIXED, GOAL, MISS

PHASES = [{"key": "a", "goal": "First."}, {"key": "b", "goal": "Second.", "depends_on": ["a"]}]
PLANS = {
    "yaml": "phases:\r\n  - {key: a, goal: First.}\r\n  - key: b\r\n    goal: Second.\r\n    depends_on: a\r\n",
    "json": json.dumps({"phases": PHASES}, indent="\t"),
    "toml": '[[phases]]\nkey = "a"\ngoal = "First."\n[[phases]]\nkey = "b"\ngoal = "Second."\ndepends_on = ["a"]\n',
}


def start(site, **given):
    return site.submitter.post(url_of(Run, "add"), {"project": site.project.name, **given})


def decide(client, request, decision="approve", **more):
    return client.post(url_of(request, "decide"), {"decision": decision, "digest": request.digest, **more})


@pytest.mark.parametrize("suffix", PLANS)
def test_a_plan_is_the_same_pasted_or_uploaded(site, suffix):
    assert start(site, goal="Both.", plan=PLANS[suffix]).url == url_of(Run.objects.get())
    assert [phase.spec.depends_on for phase in Run.objects.get().phases.order_by("id")] == [[], ["a"]]
    again = start(site, goal="Both.", plan_file=SimpleUploadedFile(f"mine.{suffix}", PLANS[suffix].encode()))
    assert "has the same goal" in text_of(again, 409)
    forced = site.submitter.post(url_of(Run, "add"), filled(again.context["form"], plan_file=None, force=True))
    assert forced.status_code == 302
    assert len({run.fingerprint for run in Run.objects.all()}) == 1


@pytest.mark.parametrize(
    ("given", "sentence"),
    [({}, "Write a goal"), ({"plan": "phases: [{key: a, goal: x, depends_on: z}]"}, "z, which is no phase")],
)
def test_a_bad_start_is_explained(site, given, sentence):
    assert sentence in text_of(start(site, **given), 400)


def test_a_dry_run_lists_the_targets_and_starts_nothing(live):
    assert "test_calc.py::test_cents" in text_of(start(live, goal=GOAL, dry_run=""))
    assert not Run.objects.exists()
    assert not live.world.model.prompts


def test_a_run_is_paused_resumed_with_guidance_and_cancelled(site):
    run = site.platform.submit(site.project)
    for action, given, state in (("pause", {}, "waiting"), ("resume", {"guidance": "Use sum."}, "queued")):
        assert url_of(run, action) in text_of(site.submitter.get(url_of(run)))
        site.submitter.post(url_of(run, action), given)
        assert Run.objects.get().state == state
    assert Run.objects.get().guidance == ["Use sum."]
    site.submitter.post(url_of(run, "cancel"))
    assert "was cancelled, so" in text_of(site.submitter.post(url_of(run, "cancel")), 409)


def test_the_stop_switch_shows_on_every_page_until_it_is_lifted(site):
    site.admin.post(url_of(Run, "stop"), {"reason": "The key leaked."})
    assert all("The key leaked." in text_of(site.submitter.get(each)) for each in ("/admin/runs/run/", "/phone/"))
    site.admin.post(url_of(Run, "start"))
    assert not StopSwitch.objects.exists()


def test_a_failed_run_gets_a_larger_budget_only_by_approval(live):
    run = live.platform.build(live.repo, live.platform.model(MISS, FIX), max_attempts=1)
    assert "attempts_exhausted" in text_of(live.submitter.get(url_of(run)))
    live.submitter.post(url_of(run, "resume"), {"token_cap": 200_000, "guidance": "Keep the cents."})
    page = text_of(live.approver.get(url_of(live.platform.pending(run))))
    assert all(words in page for words in ("150,000 to 200,000", "Keep the cents.", "Tests failed"))
    decide(live.approver, live.platform.pending(run))
    run = live.platform.settle(run)
    assert (run.state, run.policy.token_cap) == ("succeeded", 200_000)


def test_a_planners_plan_is_shown_with_its_commands_estimate_and_critical_path(live):
    planner = live.platform.model(json.dumps({"phases": [*PHASES, {"key": "c", "goal": "x", "test_command": "rm a"}]}))
    goal = "Do all of this:\n" + "".join(f"{number}. Add feature {number} to calc.py.\n" for number in range(1, 8))
    run = live.platform.build(live.repo, live.world.model, goal, planner=planner.name)
    page = text_of(live.approver.get(url_of(live.platform.pending(run))))
    assert all(words in page for words in ("a → b", "test_command: rm a", f"{run.estimate['tokens']:,}", "<svg"))


def test_a_decision_needs_the_digest_that_was_shown_and_keeps_its_comment(live, waiting):
    request = live.platform.pending(waiting)
    assert "Say in the comment" in text_of(decide(live.approver, request, "request_changes"), 400)
    page = text_of(decide(live.approver, request, digest="0" * 64, comment="Looks right."), 409)
    assert "not this request" in page
    assert "Looks right.</textarea>" in page
    assert not request.decisions.exists()


def test_two_approvers_who_race_give_one_outcome(live, waiting):
    request, line = live.platform.pending(waiting), Barrier(2)

    def race(client, decision):
        line.wait()
        try:
            return decide(client, request, decision).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(race, (live.approver, live.admin), ("approve", "reject"))) == [302, 409]
    assert request.decisions.count() == 1


def test_a_merged_run_gives_evidence_and_is_replayed_and_reverted(live, waiting):
    decide(live.approver, live.platform.pending(waiting))
    run = live.platform.settle(waiting)
    assert live.repo.read("calc.py") == FIXED
    verify_bundle(Bundle.model_validate_json(live.auditor.get(url_of(run, "evidence")).getvalue()), [signer().key])
    assert "+    return sum(prices)\n" in text_of(live.auditor.get(url_of(run, "changes"), {"raw": ""}))
    live.auditor.post(url_of(run, "replay"))
    assert live.platform.settle(run.replays.get()).state == "succeeded"
    assert live.submitter.post(url_of(run, "revert")).url == url_of(run.reversals.get())

    Artifact.objects.update(compressed=None)
    for row in (run.calls.first(), run.phases.get().accepted, run.deliveries.get().approval):
        assert "purged" in text_of(live.auditor.get(url_of(row))).lower()


def test_a_diff_that_was_altered_in_the_database_is_not_shown(live, waiting):
    request = live.platform.pending(waiting)
    Artifact.objects.filter(pk=request.details["diff"]).update(compressed=Artifact.store("+harmless\n").compressed)
    page = live.approver.get(url_of(request))
    assert page.status_code == 409 and b"has been altered" in page.content and b"harmless" not in page.content


def test_an_agents_steps_are_shown_while_it_works(site):
    run = site.furnish()
    Attempt.objects.update(outcome="running")
    run.calls.update(role="agent", reply=Artifact.store("[call] bash ls -la"))
    assert "[call] bash ls -la" in text_of(site.submitter.get(url_of(run)))
