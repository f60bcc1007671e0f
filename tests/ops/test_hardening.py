import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.urls import reverse

from autoplatform.middleware import WORKERS_READY, address_behind_proxy

pytestmark = pytest.mark.django_db


def sign_in(client, password, address="127.0.0.1"):
    return client.post("/admin/login/", {"username": "ada", "password": password}, REMOTE_ADDR=address).status_code


def test_guessing_locks_out_the_guesser_and_not_the_user(client):
    User.objects.create_superuser("ada", password="correct horse")
    assert [sign_in(client, "wrong", "127.0.0.2") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert sign_in(client, "correct horse", "127.0.0.2") == 429
    assert sign_in(client, "correct horse") == 302


def test_behind_a_proxy_a_client_cannot_choose_its_address(rf):
    assert address_behind_proxy(rf.get("/", headers={"X-Forwarded-For": "made-up, 127.0.0.9"})) == "127.0.0.9"


def test_pages_allow_no_inline_script_and_no_framing(client):
    policy = dict(part.split(" ", 1) for part in client.get("/admin/login/")["Content-Security-Policy"].split("; "))
    assert "'unsafe-inline'" not in policy["script-src"]
    assert (policy["default-src"], policy["frame-ancestors"]) == ("'self'", "'none'")


def test_a_body_over_the_limit_is_refused_unread(client, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    assert client.post("/api/v1/runs/", "x" * 1001, content_type="application/json").status_code == 413
    assert client.post("/api/v1/runs/", "x" * 1000, content_type="application/json").status_code == 401


def test_the_queues_own_pages_are_gone():
    reverse("admin:index")
    assert "django_q" not in {model._meta.app_label for model in admin.site._registry}


def test_health_needs_the_workers_too(client):
    assert client.get("/healthz").status_code == 503
    assert client.get("/healthz", **{WORKERS_READY: True}).json() == {"database": True, "workers": True}
