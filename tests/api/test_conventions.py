import csv
import io
import json
from codecs import BOM_UTF8

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from approvals.ledger.models import Event
from runs.api import access
from runs.models import IdempotencyKey, Run
from tests.api.conftest import error, filled, operations


def test_pages_give_each_row_once_while_rows_are_added(world):
    expected = [world.platform.submit(world.project, f"Goal {number}").id for number in range(5)]
    seen, url = [], f"runs/?limit=2&project={world.project.name}"
    while url:
        page = world.auditor.get(url)
        seen += [run["id"] for run in page["results"]]
        world.platform.submit(world.project, force=True)
        url = page["next"]
    assert seen == sorted(expected, reverse=True)
    assert world.auditor.results("runs/?order=oldest&limit=5") == sorted(expected)


def test_a_quiet_projects_rows_are_found_behind_a_busy_ones(world, monkeypatch):
    monkeypatch.setattr("runs.api.pages.NEAREST_PAGES", 1)
    quiet, busy = world.project, world.add_project()
    ids = [world.platform.submit(project, force=True).id for project in (quiet, quiet, busy, busy, busy, quiet)]
    page = world.auditor.get(f"runs/?limit=2&project={quiet.name}")
    assert [run["id"] for run in page["results"]] + world.auditor.results(page["next"]) == [ids[5], ids[1], ids[0]]


@pytest.mark.parametrize("path", ["approvals/?runs=7", "runs/csv/?stat=failed", "providers/?name=local"])
def test_a_misspelt_filter_is_refused_by_name(world, path):
    answer = world.admin.call("get", path)
    assert error(answer) == (400, "invalid")
    assert answer.json()["error"]["message"].startswith(path.split("?")[1].split("=")[0] + ": unknown parameter")


def test_filters_narrow_a_list(world):
    first, second = world.rows(), world.rows(world.add_project())
    for resource in ("runs", "policies", "notifications"):
        assert world.admin.results(f"{resource}/?project={first['projects']}") == [first[resource]]
    for resource in ("phases", "attempts", "calls", "approvals"):
        for query in (f"run={second['runs']}", f"project={second['projects']}"):
            assert set(world.admin.results(f"{resource}/?{query}", "run")) == {second["runs"]}
    assert world.admin.results(f"calls/?attempt={first['attempts']}") == [first["calls"]]
    assert (
        world.admin.results("runs/?state=failed") == world.admin.results("events/?since=2999-01-01T00:00-17:10") == []
    )
    assert world.admin.results("events/?kind=run.submitted&actor=the-submitter&before=2999-01-01", "run") == [
        first["runs"],
        second["runs"],
    ]


@pytest.mark.parametrize(
    "query",
    [
        "runs/?state=done",
        "runs/?limit=0",
        "events/?cursor=x",
        "events/?since=soon",
        "runs/?before=0001-01-01T00:00%2B05:00",
        "runs/?project=%00",
    ],
)
def test_a_bad_parameter_is_named(world, query):
    answer = world.admin.call("GET", query)
    assert error(answer) == (400, "invalid")
    assert answer.json()["error"]["message"].startswith(query.split("?")[1].split("=")[0])


@pytest.mark.parametrize("path", ["runs", "nothing/", "runs/absent/", "runs/%00/", "events/x/", f"events/{10**30}/"])
def test_what_does_not_exist_is_404_in_the_same_format(world, path):
    assert error(world.admin.call("GET", path)) == (404, "not_found")


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", {}, 400),
        (b"[]", {}, 400),
        (b"\xff\xff\xff", {}, 400),
        (b'{"reason": "a", "reason": "b"}', {}, 400),
        (b'{"reason": "\\u0000"}', {}, 400),
        (b'{"reason": "\\ud800"}', {}, 400),
        (b'{"\\ud800": 1}', {}, 400),
        pytest.param(b"[" * 100_000, {}, 400, id="deep"),
        (b"reason=x", {"kind": "application/x-www-form-urlencoded"}, 415),
        (b"{}", {"Transfer-Encoding": "chunked"}, 411),
        pytest.param(b" " * (10 * 2**20 + 1), {}, 413, id="large"),
    ],
)
def test_a_bad_body_gets_a_sentence_and_does_nothing(world, body, headers, status):
    assert error(world.admin.post("switch/stop/", body, **headers))[0] == status
    assert not world.admin.get("switch/state/")["stopped"]


def test_a_body_from_a_file_with_a_byte_order_mark_is_read(world):
    body = BOM_UTF8 + json.dumps({"reason": "café"}, ensure_ascii=False).encode()
    assert world.admin.post("switch/stop/", body, Accept="text/html").json()["reason"] == "café"


@pytest.mark.parametrize(("failure", "expected"), [(OperationalError, 503), (KeyError, 500)])
def test_a_failure_keeps_the_format_and_hides_its_cause(world, monkeypatch, failure, expected):
    def fail(*arguments):
        raise failure("hush")

    monkeypatch.setattr("runs.api.switch.start_everything", fail)
    answer = world.admin.post("switch/start/", **{"Idempotency-Key": "k"})
    assert error(answer)[0] == expected and b"hush" not in answer.content
    assert error(world.admin.post("switch/start/", **{"Idempotency-Key": "k"})) == (409, "in_progress")


def test_a_request_sent_again_with_its_key_is_carried_out_once(world):
    body, key = {"project": world.project.name, "goal": "Fix it.", "force": True}, {"Idempotency-Key": "one"}
    assert world.submitter.post("runs/", body | {"goal": ""}, **key).status_code == 400
    first, again = (world.submitter.post("runs/", body, **key) for _ in range(2))
    assert (again.status_code, again.json(), again["Idempotent-Replayed"]) == (201, first.json(), "true")
    assert error(world.submitter.post("runs/", body | {"goal": "Other."}, **key)) == (409, "key_reused")
    assert Run.objects.count() == 1
    assert world.admin.post("runs/", body, **key).json()["id"] != first.json()["id"]


def test_a_secret_is_not_stored_for_a_replay(world):
    first, again = (world.admin.post("tokens/", {}, **{"Idempotency-Key": "one"}).json() for _ in range(2))
    assert again == first | {"token": None}
    assert first["token"] not in IdempotencyKey.objects.get().answer


def test_a_throttle_stops_one_caller_for_a_while(world, monkeypatch, client):
    assert access.LIMITS["reads"] >= 100 * access.WINDOW_SECONDS
    monkeypatch.setattr(access, "LIMITS", {"reads": 2, "writes": 1, "strangers": 1})
    monkeypatch.setattr(access, "WINDOW_SECONDS", 10**10)
    answers = [world.auditor.call("GET", "me/") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert error(answers[-1]) == (429, "throttled") and int(answers[-1]["Retry-After"]) > 0
    assert [client.get("/api/v1/me/").status_code for _ in range(2)] == [401, 429]
    assert world.admin.get("me/")["role"] == "admin"


def test_no_read_takes_more_queries_as_rows_grow(world):
    def counts():
        found = {}
        for method, path in operations():
            if (
                method == "GET"
                and not path.startswith("ledger/")
                and not path.endswith(("evidence/", "proof/", "csv/"))
            ):
                with CaptureQueriesContext(connection) as queries:
                    world.admin.call("GET", filled(path, ids))
                found[path] = len(queries)
        return found

    ids = world.rows()
    few = counts()
    for number in range(3):
        world.rows(world.add_project())
        world.caller(f"user{number}", "auditor")
    assert counts() == few
    assert few["runs/{id}/"] == 3


def test_csv_follows_the_filters_keeps_formulas_as_text_and_is_on_record(world):
    world.rows(goal='=HYPERLINK("x")\nsecond line')
    world.rows(world.add_project())
    answer = world.auditor.call("GET", f"runs/csv/?project={world.project.name}")
    [row] = csv.DictReader(io.StringIO(answer.getvalue().decode("utf-8-sig"), newline=""))
    assert (row["goal"], row["state"]) == ('\'=HYPERLINK("x")\nsecond line', "queued")
    assert Event.objects.get(kind="list.exported").actor == "the-auditor"
