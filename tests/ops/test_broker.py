import threading

import pytest
from django.db import connection, transaction
from django_q.brokers import get_broker
from django_q.conf import Conf
from django_q.signing import SignedPackage
from django_q.tasks import async_task

from autoplatform.server.broker import TASK, ring

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def broker(settings, tmp_path, monkeypatch):
    settings.HOME = tmp_path
    monkeypatch.setattr(Conf, "POLL", 0)
    return get_broker()


def take(broker):
    return [SignedPackage.loads(package)["args"] for _, package in broker.dequeue()]


def test_messages_are_taken_once_and_in_order(broker):
    async_task(TASK, "run", "a")
    async_task(TASK, "phase", 2)
    assert [take(broker) for _ in range(3)] == [[["run", "a"]], [["phase", 2]], []]


def test_a_message_is_rolled_back_with_its_transaction(broker):
    with transaction.atomic():
        async_task(TASK, "run", "a")
        transaction.set_rollback(True)
    assert take(broker) == []


def test_a_host_with_another_secret_key_reads_the_message(broker, monkeypatch):
    async_task(TASK, "run", "a")
    monkeypatch.setattr(Conf, "SECRET_KEY", "another host's")
    assert take(broker) == [["run", "a"]]


def test_no_other_function_can_be_queued(broker):
    with pytest.raises(ValueError, match="only"):
        async_task("math.floor", 1.5)


def test_a_waiting_worker_is_woken_without_polling(broker, monkeypatch):
    assert not ring()
    take(broker)
    assert ring()
    monkeypatch.setattr(Conf, "POLL", 3600)
    taken = []

    def wait():
        while not taken:
            taken.extend(take(broker))
        connection.close()

    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    waiter.join(0.2)
    async_task(TASK, "run", "a")
    waiter.join(60)
    assert taken == [["run", "a"]]
