import csv
import io
from itertools import product

from django.test import Client

from approvals.ledger.actors import SYSTEM
from approvals.ledger.append import record
from approvals.ledger.models import Event
from approvals.users import add_user
from runs.admin.text import url_of
from runs.models import Run
from tests.admin.conftest import signed_in, text_of, topics
from tests.support.ledger import drop_guards

LEDGER = "/admin/ledger/event/"


def listed(client, address, **query):
    return [url for url, _ in client.get(address, query).context["table"]]


def test_pages_follow_each_other_with_no_row_missed_or_repeated(site):
    events = [record("test.ticked", SYSTEM) for _ in range(70)]
    first = site.auditor.get(LEDGER, {"kind": "test.ticked"})
    record("test.ticked", SYSTEM)
    second = site.auditor.get(LEDGER, {"kind": "test.ticked", "before": first.context["older"]})
    assert f"?kind=test.ticked&amp;before={events[20].id}" in text_of(first)
    assert [url for page in (first, second) for url, _ in page.context["table"]] == [url_of(e) for e in events[::-1]]
    assert second.context["older"] is None


def test_the_ledger_is_searched_by_run_actor_kind_file_and_date(site):
    event = record("test.touched", site.platform.approver, run="r1", files=["src/a b.py"])
    day = f"{event.at:%Y-%m-%d}"
    for query in ({"run": "r1"}, {"kind": "test.touched"}, {"file": "src/a b.py"}):
        assert listed(site.auditor, LEDGER, **query, actor="the-approver", since=day, until=day) == [url_of(event)]
    for query in ({"actor": "the-admin"}, {"until": "2001-01-01"}, {"since": "9999-12-31"}):
        assert listed(site.auditor, LEDGER, run="r1", **query) == []


def test_a_bad_query_is_no_server_error(site):
    for address, value in product((LEDGER, "/admin/runs/run/"), ("x", "%00", 10**30)):
        assert site.admin.get(f"{address}?before={value}").status_code in (200, 400)
        assert site.admin.get(f"{address}?state={value}&run={value}&since={value}").status_code == 200
        assert site.admin.get(f"{address}{value}/change/").status_code == 404


def test_a_bad_filter_says_why_and_matches_nothing(site):
    site.furnish()
    answer = site.auditor.get("/admin/runs/run/?commit=xyz")
    assert "7 to 40 hexadecimal digits" in text_of(answer)
    assert answer.context["table"] == []
    assert site.auditor.get("/admin/runs/run/csv/?commit=xyz").status_code == 400


def test_an_export_keeps_the_filters_is_safe_in_a_spreadsheet_and_is_recorded(site):
    site.furnish(text="=cmd|' /C calc'!A0")
    site.furnish(text="Another goal")
    sheet = site.auditor.get("/admin/runs/run/csv/?goal=calc").getvalue().decode("utf-8-sig")
    assert [row["goal"] for row in csv.DictReader(io.StringIO(sheet))] == ["'=cmd|' /C calc'!A0"]
    assert Event.objects.latest("id").data == {"list": "runs"}


def test_verification_names_an_altered_event(live):
    assert "The ledger is intact" in text_of(live.auditor.get(f"{LEDGER}verify/"))
    drop_guards()
    Event.objects.filter(id=2).update(actor="somebody-else")
    assert "Event 2 was altered" in text_of(live.auditor.get(f"{LEDGER}verify/"))


def test_empty_pages_say_what_to_do_next(db):
    admin, approver = (signed_in(add_user(role, role, SYSTEM)) for role in ("admin", "approver"))
    assert "Add a project" in text_of(admin.get("/admin/"))
    assert "Ask an admin" in text_of(approver.get("/admin/"))
    assert "no project" in text_of(admin.get("/phone/"))
    assert "no project" in text_of(admin.get(url_of(Run, "add")))
    for pages in topics():
        answer = admin.get(url_of(pages.model, "changelist"))
        assert answer.context["table"] or len(answer.context["empty"]) > 20, pages
    assert Client().get("/phone/").url == "/admin/login/?next=/phone/"


def test_the_home_page_sorts_requests_and_adds_up_the_cost(site):
    first, second = site.furnish(), site.furnish()
    Run.objects.filter(pk=first.pk).update(state="succeeded", tokens=1000, cost="0.25")
    Run.objects.filter(pk=second.pk).update(tokens=500, cost="1.00")
    home = site.approver.get("/admin/")
    assert [request.run for request in home.context["mine"]] == [second.id, first.id]
    assert home.context["running"] == [second]
    assert home.context["errors"] == [("Fix the total.", 2)]
    assert all(figure in text_of(home) for figure in ("1,500", "$1.25", "of 1 finished run succeeded"))
    assert site.submitter.get("/admin/").context["mine"] == []
