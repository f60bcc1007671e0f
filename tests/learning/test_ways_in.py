"""The replay buffer, patterns and capabilities through the API, the admin and the terminal."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from tests.api.conftest import Caller
from tests.learning.test_patterns import HIDDEN, KEY
from tests.support.repos import CALC, FIX, GOAL, MISS, Repo


@pytest.fixture
def history(platform, tmp_path):
    """A run that succeeds at its second attempt, and one in another project that fails."""
    repo = Repo(tmp_path / "shop", CALC | {"test_hidden.py": HIDDEN})
    failed = platform.build(repo, platform.model(MISS, model="weak"), max_attempts=1, hidden_tests=["test_hidden.py"])
    goal = f"{GOAL} <b>Mind</b> total([731, 269]) == 1000. The token is {KEY}"
    model = platform.model(MISS, f"The slice drops one.\n{FIX}", model="strong")
    return platform.build(repo, model, goal, hidden_tests=["test_hidden.py"]), failed


def test_the_api_filters_rates_samples_and_exports(platform, client, history, monkeypatch):
    (won, lost), api = history, Caller(client, platform.auditor)
    assert api.results("trajectories/", "reward") == [1, 0]
    assert (
        api.results("trajectories/?model=weak", "run")
        == api.results("trajectories/?outcome=failed", "run")
        == [lost.id]
    )
    assert len(api.results("trajectories/?error_class=AssertionError&sample=1")) == 1
    assert api.results("trajectories/?error_class=KeyError") == []
    rates = api.get("trajectories/rates/")
    assert {rate["name"]: rate["succeeded"] for rate in rates["model"]} == {"weak": 0, "strong": 1}
    assert rates["error_class"] == [{"name": "AssertionError", "trajectories": 2, "succeeded": 1}]
    monkeypatch.setattr("runs.learning.buffer.MOST_RATED", 1)
    assert [rate["name"] for rate in api.get("trajectories/rates/")["model"]] == ["strong"]

    exported = api.call("GET", f"trajectories/export/?project={won.project}").getvalue().decode()
    steps = json.loads(exported)["steps"]
    assert [(step["outcome"], step["reasoning"]) for step in steps] == [
        ("tests", ""),
        ("accepted", "The slice drops one."),
    ]
    chat = api.call("GET", "trajectories/export/?form=chat").getvalue().decode()
    assert [message["role"] for message in json.loads(chat)["messages"]] == ["system", "user", "assistant"]
    assert not any(secret in exported + chat for secret in (KEY, "731, 269"))

    assert set(api.results(f"patterns/?project={lost.project}", "kind")) == {"warning"}
    assert api.results(f"capabilities/?project={won.project}&search=TOTAL&kind=function", "run") == [won.id]
    pattern = f"patterns/{won.patterns.first().pk}/"
    assert Caller(client, platform.admin).call("PATCH", pattern, {"pinned": True}).json()["pinned"]
    assert api.get(pattern)["sources"] == [won.id] and api.get("patterns/lift/")["measures"][0]["lift"] is None


def test_the_admin_shows_and_governs_it(platform, client, history):
    client.force_login(platform.admin.user, "django.contrib.auth.backends.ModelBackend")
    won = history[0]
    pattern = won.patterns.first()
    pages = {
        "pattern/?search=prices": "Do patterns help?",
        f"pattern/{pattern.pk}/change/": "This worked",
        "capability/?search=total": "calc.py",
        "trajectory/?outcome=succeeded&sample=5": "&lt;b&gt;Mind",
        f"trajectory/{won.phases.get().pk}/change/": "The slice drops one.",
        "trajectory/rates/": "1 of 2",
        "trajectory/export/?form=chat": '"assistant"',
    }
    for page, expected in pages.items():
        assert expected in client.get(f"/admin/runs/{page}").getvalue().decode(), page
    client.post(f"/admin/runs/pattern/{pattern.pk}/edit/", {"lesson": "Sum\r\nall."})
    client.post(f"/admin/runs/pattern/{pattern.pk}/disable/")
    pattern.refresh_from_db()
    assert (pattern.lesson, pattern.state, pattern.worded_by) == ("Sum\nall.", "disabled", "the-admin")


def test_the_terminal_shows_rates_and_exports(history, tmp_path):
    call_command("trajectories", stdout=(out := io.StringIO()))
    assert "50%" in out.getvalue()
    call_command("trajectories", "--export", tmp_path / "all.jsonl", "--outcome", "failed")
    assert json.loads((tmp_path / "all.jsonl").read_text())["run"] == history[1].id
    with pytest.raises(CommandError, match="--sample: "):
        call_command("trajectories", "--sample", "many")
