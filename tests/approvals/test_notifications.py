import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.utils import timezone
from standardwebhooks.webhooks import Webhook

from approvals.ledger.models import Event
from approvals.models import Channel, Notification, NotificationAttempt
from approvals.notifications import notify, send_due
from approvals.notifications.outbox import RETRY_AFTER
from tests.approvals.test_requests import ask
from tests.support.commands import command

pytestmark = pytest.mark.django_db
SECRET = "whsec_" + b64encode(b"s" * 24).decode()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status, server.address = [], 200, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def webhook(receiver, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    added = command("channel", "add", "hook", "--secret-env", "HOOK_SECRET", "--webhook", f"http://{receiver.address}/")
    assert added[0] == 0
    return receiver


def send_again():
    Notification.objects.update(due_at=timezone.now())
    send_due()


def test_a_request_is_announced_once_by_a_signed_webhook(webhook):
    ask(title="Fix café")
    assert not webhook.received
    send_due()
    send_again()
    [(body, headers)] = webhook.received
    message = Webhook(SECRET).verify(body, headers)
    assert (message["type"], message["data"]["title"]) == ("approval.requested", "Approval needed: Fix café")
    assert SECRET not in str([*Channel.objects.values(), *Event.objects.values()])


def test_a_failure_is_logged_and_tried_later_under_the_same_id(webhook):
    webhook.status = 503
    notify("run.failed", title="It failed")
    send_due()
    send_due()
    assert len(webhook.received) == 1
    webhook.status = 204
    send_again()
    assert len({headers["webhook-id"] for _, headers in webhook.received}) == 1
    newest, oldest = command("channel", "log")[1].splitlines()[1:]
    assert "Delivered" in newest and "503" in oldest


def test_tries_come_to_an_end(webhook, monkeypatch):
    monkeypatch.delenv("HOOK_SECRET")
    notify("run.failed", title="It failed")
    for _ in range(len(RETRY_AFTER) + 3):
        send_again()
    notification = Notification.objects.get()
    assert (notification.state, notification.attempts.count()) == ("failed", len(RETRY_AFTER) + 1)
    assert "HOOK_SECRET is not set" in notification.attempts.last().error


@pytest.mark.parametrize(("status", "state"), [(200, "sent"), (400, "pending")])
def test_apprise_takes_its_url_from_the_environment(receiver, monkeypatch, status, state):
    receiver.status = status
    monkeypatch.setenv("CHAT_URL", f"json://{receiver.address}/hush-hush")
    command("channel", "add", "chat", "--secret-env", "CHAT_URL")
    notify("run.failed", title="It failed", body="Five attempts.")
    send_due()
    assert json.loads(receiver.received[0][0])["message"] == "Five attempts."
    assert Notification.objects.get().state == state
    assert "hush" not in NotificationAttempt.objects.get().error


def test_a_channel_hears_only_of_its_project_and_topics():
    command("channel", "add", "chat", "--secret-env", "X", "--project", "shop", "--topic", "run")
    for kind, project in (("run.failed", "shop"), ("run.failed", "other"), ("runner.up", "shop"), ("run.failed", "")):
        notify(kind, project=project, title="News")
    assert list(Notification.objects.values_list("kind", "project")) == [("run.failed", "shop")]
    assert command("channel", "remove", "chat")[0] == 0 and not Notification.objects.exists()


@pytest.mark.parametrize(
    "options", [["--secret-env", SECRET], ["--secret-env", "X", "--webhook", "https://me:hush@example.invalid/"]]
)
def test_a_secret_given_by_mistake_is_neither_stored_nor_echoed(options):
    status, said = command("channel", "add", "chat", *options)
    assert status == 2 and SECRET not in said and "hush" not in said
    assert not Channel.objects.exists()
