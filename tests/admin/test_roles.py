"""Every role against every page. The pages are found in the admin's registry, so none can be left out."""

import pytest
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals.ledger.models import Event
from approvals.models import ApprovalRequest
from runs.admin.base import Pages
from runs.admin.routes import Action
from runs.admin.text import url_of
from tests.admin.conftest import ROLES, signed_in, text_of, topics

EVERYONE = set(ROLES) - {"admin"}
# Who may, besides an admin. A list that is not named is open to every role; an action that is not named, to none.
READERS = {
    **dict.fromkeys(["event", "checkpoint", "provider"], frozenset({"auditor"})),
    **dict.fromkeys(["user", "channel", "notification", "instance"], frozenset()),
}
EXCEPTIONS = {
    **dict.fromkeys(["run.add", "run.pause", "run.resume", "run.cancel", "run.revert"], frozenset({"submitter"})),
    **dict.fromkeys(["run.evidence", "run.report"], frozenset({"auditor"})),
    **dict.fromkeys(["token.add", "token.revoke", "approvalrequest.decide"], EVERYONE),  # judged by the action
    "run.replay": {"submitter", "auditor"},
    "delivery.rollback": {"approver"},
}
MARKUP = "<img src=x onerror=alert(1)>\u202e"


def allowed(pages, name, route):
    model = pages.opts.model_name
    usual = set() if isinstance(route, Action) else READERS.get(model, EVERYONE)
    return {"admin", *EXCEPTIONS.get(f"{model}.{name}", usual)}


def send(client, address, route):
    with transaction.atomic():
        answer = (client.post if isinstance(route, Action) else client.get)(address)
        answer.getvalue()
        transaction.set_rollback(True)
    return answer


def test_no_page_is_registered_without_the_shared_rules():
    assert all(isinstance(pages, Pages) and hasattr(pages, "project_lookup") for pages in topics())


@pytest.mark.parametrize("pages", topics(), ids=lambda pages: pages.opts.model_name)
def test_each_role_gets_its_own_pages_and_no_others(site, pages):
    site.furnish()
    nobody = signed_in(User.objects.create(username="no-role", is_staff=True))
    for name, address, route in site.addresses(pages):
        assert send(Client(), address, route).url.startswith("/admin/login/")
        assert send(nobody, address, route).status_code == 403
        statuses = {role: send(getattr(site, role), address, route).status_code for role in ROLES}
        assert {role for role in ROLES if statuses[role] != 403} == allowed(pages, name, route), (address, statuses)
        assert max(statuses.values()) < 500
        if name in ("changelist", "change") or isinstance(route, Action):
            assert site.admin.get(address).status_code == 200, address


def test_reading_changes_nothing_but_the_record_of_exports(site):
    site.furnish()
    last = Event.objects.latest("id").id
    for pages in topics():
        for _, address, _ in site.addresses(pages):
            site.admin.get(address).getvalue()
    assert {kind.split(".")[1] for kind in Event.objects.filter(id__gt=last).values_list("kind", flat=True)} == {
        "exported"
    }


def test_djangos_own_ways_of_saving_and_deleting_are_gone(site):
    run = site.furnish()
    assert site.admin.post(url_of(run), {"state": "succeeded"}).status_code == 405
    assert site.admin.post("/admin/runs/run/", {"action": "delete_selected"}).status_code == 405
    assert site.admin.post(f"/admin/runs/run/{run.pk}/delete/", {"post": "yes"}).status_code == 404
    assert site.admin.get("/admin/auth/group/").status_code == 404


def test_a_form_from_another_site_is_refused(site):
    run = site.furnish()
    site.admin.handler.enforce_csrf_checks = True
    for address in (url_of(run, "cancel"), "/phone/", f"/phone/requests/{ApprovalRequest.objects.get().pk}/"):
        assert site.admin.post(address).status_code == 403


@pytest.mark.parametrize("role", ["submitter", "auditor"])
def test_a_limited_user_finds_nothing_of_another_project(site, role):
    site.furnish()
    hidden = site.world.add_project()
    run = site.furnish(hidden, "A secret goal")
    client = site.client("limited", role, [site.project.name])
    site.platform.submit(hidden, "A secret goal, so that the newest event is this project's")
    request = ApprovalRequest.objects.get(run=run.id)
    answers = [client.get(address) for address in ("/admin/", "/phone/", "/admin/search/?s=secret&extended=1")]
    assert client.post(f"/phone/requests/{request.pk}/", {"decision": "reject"}).status_code == 404
    assert client.post("/phone/", {"project": hidden.name, "goal": "Mine now"}).status_code == 400
    for pages in topics():
        for _, address, route in site.addresses(pages):
            answers.append(client.get(address))
            if route.on_row and pages.project_lookup:
                assert send(client, address, route).status_code in (403, 404), address
    for answer in answers:
        shown = answer.getvalue().decode()
        assert not any(word in shown for word in ("secret goal", hidden.name, run.id)), answer.request["PATH_INFO"]
    assert client.get("/admin/ledger/event/export/").status_code == 403
    assert client.get("/admin/ledger/event/verify/").status_code == 403


def test_a_submitter_steers_only_their_own_runs(site):
    run = site.furnish()
    other = site.client("other", "submitter")
    assert "Cancel run" in text_of(site.submitter.get(url_of(run)))
    assert "Cancel run" not in text_of(other.get(url_of(run)))
    assert "Only its submitter" in text_of(other.post(url_of(run, "cancel")), 403)


@pytest.mark.parametrize("role", ["submitter", "auditor"])
def test_a_decision_by_another_role_is_refused_and_recorded(site, role):
    site.furnish()
    request = ApprovalRequest.objects.get()
    for address in (url_of(request, "decide"), f"/phone/requests/{request.pk}/"):
        assert 'value="approve"' not in text_of(getattr(site, role).get(address))
        text_of(getattr(site, role).post(address, {"decision": "approve", "digest": request.digest}), 403)
    assert Event.objects.filter(kind="approval.refused", actor=f"the-{role}").count() == 2
    assert not request.decisions.exists()


def test_markup_stays_text_on_every_page(site):
    site.furnish(text=MARKUP)
    addresses = [address for pages in topics() for _, address, _ in site.addresses(pages)]
    showing = 0
    for address in ["/admin/", "/phone/", f"/phone/requests/{ApprovalRequest.objects.get().pk}/", *addresses]:
        answer = site.admin.get(address)
        if answer["Content-Type"].startswith("text/html"):
            page = answer.content.decode()
            assert "<img src=x" not in page, address
            assert "\u202e" not in page or "</textarea>" in page.partition("\u202e")[2][:20], address
            showing += "&lt;img src=x" in page
        else:
            assert answer["Content-Disposition"].startswith("attachment")
    assert showing > 10


def test_the_number_of_queries_does_not_grow_with_the_rows(site):
    def counts():
        named = {"home": "/admin/", "phone": "/phone/"}
        for pages in topics():
            found = {name: address for name, address, _ in site.addresses(pages)}
            named |= {f"{pages.opts.model_name}.{name}": found[name] for name in ("changelist", "change")}
        for name, address in named.items():
            with CaptureQueriesContext(connection) as queries:
                text_of(site.admin.get(address))
            yield name, len(queries)

    site.furnish()
    site.furnish()
    few = dict(counts())
    for number in range(4):
        site.client(f"user{number}", "auditor")
        site.furnish(site.world.add_project())
    assert {name: (few[name], many) for name, many in counts() if many > few[name]} == {}
