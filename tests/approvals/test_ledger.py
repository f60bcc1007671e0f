import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from approvals.ledger import merkle, tree
from approvals.ledger.actors import SYSTEM, Actor
from approvals.ledger.append import record, writing
from approvals.ledger.checkpoints import checkpoint
from approvals.ledger.guards import TABLES
from approvals.ledger.keys import signer
from approvals.ledger.models import Event
from approvals.ledger.stored import verify_database
from approvals.ledger.verification import Trust

pytestmark = pytest.mark.django_db
NOON = datetime(2030, 5, 6, 12, tzinfo=UTC)


def verified():
    return verify_database(Trust([signer().key]))


def test_the_encoding_of_version_1_never_changes(monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: NOON)
    event = record("run.submitted", Actor("os", "zoë"), run="r1", project="shop", files=["b", "a"], z=[1.5], a=None)
    assert event.encode() == (
        b'{"v":1,"id":1,"at":"2030-05-06T12:00:00Z","kind":"run.submitted","actor_kind":"os","actor":"zo\\u00eb",'
        b'"run":"r1","project":"shop","files":["a","b"],"data":{"a":null,"z":[1.5]}}'
    )
    assert verified().tree.size == 1


@given(st.text(st.characters(), max_size=20) | st.sampled_from(["\0", "\udcff", '"}', "é" * 5000]))
def test_any_text_can_be_recorded_found_and_verified(text):
    event = record("odd", Actor("outside", text), files=[text], text=text)
    assert json.loads(Event.objects.get(pk=event.pk).encode())["data"] == json.loads(json.dumps({"text": text}))
    assert event in Event.objects.touching(text)
    assert verified().tree.size == event.pk


def test_stored_hashes_give_true_roots_and_proofs():
    leaves, frontier, roots = [], merkle.Frontier(), {}
    for size in range(1, 22):
        leaves.append(merkle.leaf_hash(record("tick", SYSTEM).encode()))
        frontier.add(leaves[-1])
        roots[size] = frontier.root()
    for index, proof in enumerate(tree.inclusion_proofs(range(1, 22), 21)):
        assert tree.root(index + 1) == roots[index + 1]
        assert merkle.includes(roots[21], 21, index, leaves[index], proof)
        assert merkle.extends(roots[21], 21, roots[index + 1], index + 1, tree.consistency_proof(index + 1, 21))


def test_an_append_takes_at_most_three_queries_and_an_idle_checkpoint_two(django_assert_max_num_queries):
    with writing():
        for _ in range(70):
            with django_assert_max_num_queries(3):
                record("tick", SYSTEM)
    first = checkpoint()
    with django_assert_max_num_queries(2):
        assert checkpoint() == first


def test_an_event_is_rolled_back_with_its_change_and_leaves_no_gap():
    with pytest.raises(KeyError), writing():
        record("undone", SYSTEM)
        raise KeyError
    assert record("done", SYSTEM).id == 1


@pytest.mark.parametrize("table", TABLES)
def test_the_database_refuses_to_change_or_remove_rows(table):
    record("tick", SYSTEM, files=["a.py"])
    checkpoint()
    wholesale = {"sqlite": f"REPLACE INTO {table} SELECT * FROM {table}", "postgresql": f"TRUNCATE {table} CASCADE"}
    connection.check_constraints()  # PostgreSQL will not truncate while checks are deferred
    for statement in (f"UPDATE {table} SET id = id", f"DELETE FROM {table}", wholesale[connection.vendor]):
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(statement)


def test_search_by_date_holds_when_a_clock_runs_backwards(monkeypatch):
    for hours in (0, 2, 1, 3):
        monkeypatch.setattr(timezone, "now", lambda hours=hours: NOON + timedelta(hours=hours))
        record("tick", SYSTEM)
    afternoon = Event.objects.since(NOON + timedelta(hours=1)).before(NOON + timedelta(hours=3))
    assert [event.id for event in afternoon.order_by("id")] == [2, 3]
    assert not Event.objects.since(NOON + timedelta(days=1))


@pytest.mark.django_db(transaction=True)
def test_writers_in_parallel_make_one_unbroken_history():
    def write(number):
        for _ in range(15):
            record("tick", SYSTEM, writer=number)
        checkpoint()
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert verified().vouched() == 60
