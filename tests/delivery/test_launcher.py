import re
import time
from datetime import timedelta

import pytest
from django.conf import global_settings
from django.utils import timezone

from approvals.ledger.models import Event
from approvals.tokens import issue_token
from runs.engine.errands import run_errands
from runs.models import Delivery, IdempotencyKey, Instance
from tests.delivery.support import killed_after_each_call
from tests.support.standin import Answer


@pytest.fixture
def api(platform, client, settings):
    settings.PASSWORD_HASHERS = global_settings.PASSWORD_HASHERS  # as the instance has them
    _, token = issue_token(platform.admin.user, platform.admin)

    def call(method, path="", body=None, **headers):
        headers |= {"Authorization": f"Bearer {token}"}
        return getattr(client, method)(
            f"/api/v1/instances/{path}", body, content_type="application/json", headers=headers
        )

    return call


def settle():
    while Instance.objects.filter(state__in=("launching", "destroying")).exists():
        run_errands()
        time.sleep(0.05)


def test_an_instance_survives_kills_answers_to_its_key_and_is_destroyed(api, fly):
    made = api("post", body={"user": "ada", "region": "ams"}, **{"Idempotency-Key": "1"}).json()
    assert len(killed_after_each_call(settle, fly)) == 5 == fly.count("POST")
    (app,) = fly.apps.values()
    assert [len(app[part]) for part in ("machines", "volumes", "ips")] == [1, 1, 2] and app["network"] == made["app"]
    shown = api("get", f"{made['id']}/").json()
    assert shown["state"] == "running"

    me = fly.visit(made["api_url"] + "me/", headers={"Authorization": f"Bearer {made['api_key']}"})
    assert (me.status_code, me.json()["role"]) == (200, "admin")
    assert fly.visit(made["api_url"] + "me/", headers={"Authorization": "Bearer apt_other"}).status_code == 401
    sign_in = made["url"] + fly.visit(made["phone_url"]).headers["Location"]
    page = fly.visit(sign_in)
    csrf = re.search(r'"csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
    headers = {"Origin": made["url"], "Cookie": page.headers["Set-Cookie"].partition(";")[0]}
    form = {"username": "ada", "password": made["password"], "csrfmiddlewaretoken": csrf}
    assert fly.visit(sign_in, "POST", headers, data=form).headers["Location"] == "/phone/"
    kept = repr([shown, fly.calls, *(list(model.objects.values()) for model in (Instance, IdempotencyKey, Event))])
    assert made["api_key"] not in kept and made["password"] not in kept

    assert api("delete", f"{made['id']}/").status_code == 202
    killed_after_each_call(settle, fly)
    assert (fly.apps, fly.made[0].state, api("get").json()["results"][0]["state"]) == ({}, "stopped", "destroyed")
    kinds = Event.objects.filter(kind__startswith="instance.").order_by("id").values_list("kind", flat=True)
    assert list(kinds) == [f"instance.{state}" for state in ("launching", "running", "destroying", "destroyed")]
    assert list(Delivery.objects.order_by("id").values_list("kind", "state")) == [
        ("launch", "done"),
        ("destroy", "done"),
    ]


@pytest.mark.parametrize(
    ("answer", "said"),
    [(Answer(422, {"error": "full", "status": "insufficient_capacity"}), "another region"), (Answer(503), "503")],
)
def test_a_half_made_instance_is_cleaned_up(api, fly, answer, said):
    api("post", body={"user": "ada", "region": "ams"})
    Instance.objects.update(created_at=timezone.now() - timedelta(hours=answer.status == 503))
    fly.refuse("POST .*/machines", answer, times=5)
    settle()
    instance = Instance.objects.get()
    assert (instance.state, fly.count("POST .*/volumes"), fly.apps) == ("failed", 1, {})
    assert said in instance.failure


def test_its_steps_show_as_deliveries_in_the_api_and_the_admin(api, fly, platform, client):
    made = api("post", body={"user": "ada", "region": "ams"}).json()
    api("delete", f"{made['id']}/")
    headers = {"Authorization": f"Bearer {issue_token(platform.admin.user, platform.admin)[1]}"}
    listed = client.get("/api/v1/deliveries/", headers=headers).json()["results"]
    steps = [(each["kind"], each["state"], each["target"], each["project"]) for each in listed]
    assert steps == [("destroy", "intended", made["app"], None), ("launch", "failed", made["app"], None)]
    assert client.post(f"/api/v1/deliveries/{listed[0]['id']}/rollback/", headers=headers).status_code == 409
    client.force_login(platform.admin.user, "django.contrib.auth.backends.ModelBackend")
    for page in ("", f"{listed[0]['id']}/change/"):
        assert made["app"] in client.get(f"/admin/runs/delivery/{page}").text
    other = platform.submitter.user
    headers = {"Authorization": f"Bearer {issue_token(other, platform.admin)[1]}"}
    assert client.get("/api/v1/deliveries/", headers=headers).json()["results"] == []
    client.force_login(other, "django.contrib.auth.backends.ModelBackend")
    assert made["app"] not in client.get("/admin/runs/delivery/").text
    assert client.get(f"/admin/runs/delivery/{listed[0]['id']}/change/").status_code == 404


def test_launches_are_capped_and_checked_before_anything_is_made(api, fly, settings, monkeypatch):
    settings.MAX_INSTANCES = 2
    assert "region" in api("post", body={"user": "ada"}).json()["error"]["message"]
    monkeypatch.setenv("AUTOPLATFORM_FLY_REGIONS", "ams, fra")
    statuses = [api("post", body={"user": user}).status_code for user in ("a b", "ada", "ADA", "bob", "cy")]
    assert statuses == [400, 201, 409, 201, 409]
    monkeypatch.delenv("FLY_API_TOKEN")
    assert "FLY_API_TOKEN" in api("post", body={"user": "cy"}).json()["error"]["message"]
    assert not fly.calls
