import pytest

from approvals.tokens import issue_token
from runs.actions.rollback import roll_back
from runs.models import Delivery, Instance
from tests.support.repos import FIX

BACKEND = "django.contrib.auth.backends.ModelBackend"


@pytest.fixture
def deployed(platform, repo):
    """The rows of three deployments, one after another."""
    run, rows = platform.submit(platform.project(repo, platform.model(FIX))), [None]
    for letter in "abc":
        rows.append(
            run.deliveries.create(kind="deploy", state="done", target=letter, commit=letter * 40, replaces=rows[-1])
        )
    return rows[1:]


def test_an_approver_rolls_back_through_the_api_once(platform, client, deployed):
    def post(actor):
        headers = {"Authorization": f"Bearer {issue_token(actor.user, actor)[1]}"}
        return client.post(f"/api/v1/deliveries/{deployed[2].pk}/rollback/", headers=headers)

    assert post(platform.submitter).status_code == 403
    assert {"kind": "rollback", "commit": "b" * 40, "step": "start"}.items() <= post(platform.approver).json().items()
    assert post(platform.approver).status_code == 409


def test_the_admin_offers_a_rollback_only_where_there_is_one_and_a_second_goes_further_back(platform, client, deployed):
    client.force_login(platform.approver.user, BACKEND)
    pages = [client.get(f"/admin/runs/delivery/{row.pk}/change/").text for row in deployed]
    assert ["Roll back" in page for page in pages] == [False, False, True]
    assert client.post(f"/admin/runs/delivery/{deployed[2].pk}/rollback/").status_code == 302
    Delivery.objects.update(state="done")
    assert roll_back(platform.approver, Delivery.objects.last().pk).commit == "a" * 40
    assert client.get("/admin/").context["total"] == 1  # rollbacks are no part of the figures


def test_the_admin_shows_a_new_instances_key_once(platform, client, fly):
    client.force_login(platform.admin.user, BACKEND)
    assert "apt_" in client.post("/admin/runs/instance/add/", {"user": "ada", "region": "ams"}).text
    page = f"/admin/runs/instance/{Instance.objects.get().pk}"
    assert "apt_" not in client.get(f"{page}/change/").text
    client.post(f"{page}/destroy/")
    assert Instance.objects.get().state == "destroying"
