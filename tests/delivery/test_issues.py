import hmac
import json
from urllib.parse import urlencode

import pytest

from runs.actions.control import cancel
from runs.engine.errands import run_errands
from runs.models import Issue, Run
from tests.delivery.support import killed_after_each_call, on_github
from tests.support.repos import FIX, GOAL
from tests.support.standin import Answer

SECRET = "shared with GitHub"


def labelled(sender="Maintainer", label="autoplatform", repository="acme/calc", **more):
    issue = {"number": 12, "title": GOAL, "body": "It is wrong.\r\nPlease mend it."}
    parts = {"label": {"name": label}, "sender": {"login": sender}, "repository": {"full_name": repository}}
    return json.dumps({"action": "labeled", "issue": issue, **parts, **more})


@pytest.fixture
def post(platform, github, client, monkeypatch):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", SECRET)
    on_github(platform, github, platform.model(FIX), {"issue_label": "autoplatform", "issue_users": ["maintainer"]})

    def send(body, secret=SECRET, project="calc", kind="application/json"):
        signature = "sha256=" + hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()
        return client.post(
            f"/api/v1/webhooks/github/{project}/", body, kind, headers={"X-Hub-Signature-256": signature}
        )

    return send


def test_a_labelled_issue_starts_one_run_and_gets_one_comment(platform, github, post):
    run = Run.objects.get(pk=post(labelled()).json()["run"])
    assert (run.goal, run.submitter_name) == (f"{GOAL}\n\nIt is wrong.\nPlease mend it.", "github:Maintainer")
    assert post(labelled(again=True)).json() == {"run": run.id}
    assert platform.settle(run).state == "succeeded"
    assert post(labelled()).json() == post(labelled(again=True)).json() == {"run": run.id}
    github.comments += [{"issue": 12, "body": "Any news?"}] * 3
    assert len(killed_after_each_call(run_errands, github)) == 1
    (comment,) = github.comments[3:]
    assert "**succeeded**" in comment["body"] and github.pulls[0]["html_url"] in comment["body"]
    assert github.pulls[0]["body"].startswith("Closes #12.")
    assert run.deliveries.get(kind="comment").link == comment["html_url"]
    assert (Run.objects.count(), Issue.objects.exclude(due_at=None).count()) == (1, 0)


def test_a_run_that_ends_without_a_worker_is_reported_once_github_allows(platform, github, post):
    form = urlencode({"payload": labelled()})
    run = cancel(platform.admin, post(form, kind="application/x-www-form-urlencoded").json()["run"])
    github.refuse("POST .*/comments", Answer(429, {"message": "Slow down"}, {"Retry-After": 600}))
    run_errands()
    run_errands()
    assert (github.comments, github.count("POST .*comments")) == ([], 1)
    Issue.objects.update(due_at=run.created_at)
    run_errands()
    assert "**cancelled**" in github.comments[0]["body"]


def test_nothing_else_starts_a_run(post, monkeypatch):
    refused = [
        post(labelled(), secret="guess"),
        post(labelled(), project="other"),
        post(labelled(sender="stranger")),
        post(labelled(repository="acme/other")),
    ]
    ignored = [post(labelled(label="bug")), post(labelled(action="unlabeled")), post('{"zen": "ping"}'), post("[")]
    monkeypatch.delenv("GITHUB_WEBHOOK_SECRET")
    refused.append(post(labelled(), secret=""))
    assert {answer.status_code for answer in refused} == {403}
    assert [answer.json() for answer in ignored] == [{"run": None}] * 4
    assert not Run.objects.exists()
