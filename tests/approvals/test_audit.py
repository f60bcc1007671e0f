import json
import stat
from base64 import b64encode
from codecs import BOM_UTF8

import pytest
from django.db import connection

from approvals.ledger import keys
from approvals.ledger.actors import SYSTEM
from approvals.ledger.append import record
from approvals.ledger.checkpoints import checkpoint, witness_path
from approvals.tokens import issue_token
from tests.support.commands import command
from tests.support.ledger import drop_guards

pytestmark = pytest.mark.django_db


def add_events(count, kind="tick"):
    for _ in range(count):
        record(kind, SYSTEM, run="r1", project="shop", files=["calc.py"], n=1)


def tamper(*statements):
    connection.check_constraints()
    drop_guards()
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def cut_back_to(size):
    tamper(
        f"DELETE FROM ledger_eventfile WHERE event_id > {size}",
        f"DELETE FROM ledger_event WHERE id > {size}",
        f"DELETE FROM ledger_checkpoint WHERE size > {size}",
    )


@pytest.fixture
def history():
    add_events(4)
    checkpoint()
    add_events(6)
    return str(checkpoint())


@pytest.fixture
def export(history, tmp_path):
    assert command("audit", "export", tmp_path / "ledger.jsonl")[0] == 0
    return tmp_path / "ledger.jsonl"


@pytest.fixture
def other_host(monkeypatch):
    return lambda: monkeypatch.setenv(keys.VARIABLE, b64encode(b"k" * 32).decode())


def test_an_empty_ledger_verifies():
    assert command("audit", "checkpoint")[1].startswith("v1 0 ")
    assert command("audit", "verify")[0] == 0


def test_verification_says_how_far_signatures_reach(history):
    assert "covers all" in command("audit", "verify")[1]
    add_events(2)
    assert "Events 11 to 12 agree with their hashes, but no trusted" in command("audit", "verify")[1]


@pytest.mark.parametrize(
    "statements",
    [
        *([f"UPDATE ledger_event SET {column} = 'x' WHERE id = 6"] for column in ("kind", "actor_kind", "actor")),
        *([f"UPDATE ledger_event SET {column} = '[]' WHERE id = 6"] for column in ("run", "project", "files_json")),
        ["UPDATE ledger_event SET data_json = '{}' WHERE id = 6"],
        ["UPDATE ledger_event SET at = '2020-01-01 00:00:00' WHERE id = 6"],
        ["UPDATE ledger_event SET hashes = substr(hashes, 1, 32) WHERE id = 6"],
        ["UPDATE ledger_eventfile SET path = 'other.py' WHERE event_id = 6"],
        ["DELETE FROM ledger_eventfile WHERE event_id = 6"],
        ["DELETE FROM ledger_eventfile WHERE event_id = 6", "DELETE FROM ledger_event WHERE id = 6"],
        ["DELETE FROM ledger_eventfile WHERE event_id > 5", "DELETE FROM ledger_event WHERE id > 5"],
        [f"UPDATE ledger_event SET id = {new} WHERE id = {old}" for old, new in ((6, 99), (7, 6), (99, 7))],
    ],
    ids=lambda statements: statements[-1][:50],
)
def test_tampering_with_the_database_names_the_first_bad_event(history, statements):
    tamper(*statements)
    status, said = command("audit", "verify")
    assert (status, said[:8]) == (1, "Event 6 ")


def test_a_forged_checkpoint_is_found(history):
    tamper("UPDATE ledger_checkpoint SET signature = (SELECT signature FROM ledger_checkpoint WHERE size = 4)")
    assert command("audit", "verify") == (1, "The checkpoint at event 10 is forged: its signature does not hold.")


def test_a_history_rewritten_by_the_keys_holder_is_found_by_an_earlier_checkpoint(history, tmp_path):
    cut_back_to(7)
    add_events(5, "forged")
    checkpoint()
    log = tmp_path / "git.log"
    log.write_text(f"Fix it\r\n\r\n    Ledger-Checkpoint: {history}\r\n")
    assert command("audit", "verify")[0] == 0
    for given in (history, log):
        status, said = command("audit", "verify", "--checkpoint", given)
        assert (status, said[:35]) == (1, "One of events 5 to 10 was rewritten")


@pytest.mark.django_db(transaction=True)
def test_a_ledger_cut_short_with_its_checkpoints_is_found_by_the_homes_copy(history):
    cut_back_to(4)
    status, said = command("audit", "verify")
    assert status == 1 and said.startswith("Event 5 is missing") and str(witness_path()) in said
    add_events(9)
    checkpoint()
    assert command("audit", "verify")[0] == 1
    witness_path().unlink()
    assert command("audit", "verify")[0] == 0


def test_a_host_with_another_key_verifies_and_says_whom_it_does_not_know(history, other_host):
    key = command("audit", "key")[1]
    other_host()
    status, said = command("audit", "verify")
    assert status == 0 and "no trusted checkpoint" in said and key in said
    assert "covers all" in command("audit", "verify", "--key", key)[1]
    assert command("audit", "verify", "--key", command("audit", "key")[1])[0] == 1


def test_a_history_stripped_of_its_signatures_does_not_pass_for_that_keys(history, other_host):
    key = command("audit", "key")[1]
    other_host()
    tamper("DELETE FROM ledger_checkpoint")
    assert command("audit", "verify", "--key", key) == (
        1,
        "No event is signed by that key. The history is signed by nobody.",
    )


def test_an_export_is_private_json_lines_and_is_itself_on_record(export):
    *events, last = map(json.loads, export.read_text().splitlines())
    assert [event["id"] for event in events] == list(range(1, 12))
    assert events[-1]["kind"] == "ledger.exported"
    assert last["checkpoint"].startswith("v1 11 ")
    assert stat.S_IMODE(export.stat().st_mode) == 0o600
    assert command("audit", "verify", export, "--checkpoint", export)[0] == 0


def test_an_export_saved_on_windows_verifies(export):
    export.write_bytes(BOM_UTF8 + export.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert command("audit", "verify", export)[0] == 0


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda lines: [*lines[:5], lines[5].replace(b"shop", b"shed"), *lines[6:]], "Event 6 was altered"),
        (lambda lines: lines[:5] + lines[6:], "Event 6 is missing"),
        (lambda lines: [*lines[:5], lines[6], lines[5], *lines[7:]], "Event 6 is missing or out of order"),
        (lambda lines: lines[:5] + lines[4:], "Event 6 is missing or out of order"),
        (lambda lines: lines[:5] + lines[-1:], "Event 6 is missing"),
        (lambda lines: [*lines[:5], lines[5][:40]], "Event 6 cannot be read"),
        (lambda lines: [*lines[:5], b"\xff\xfe\n", *lines[5:]], "Event 6 cannot be read"),
        (lambda lines: lines[:5], "cut short after event 5"),
        (lambda lines: [], "cut short after event 0"),
        (lambda lines: lines + lines[:1], "Event 12 is not signed"),
    ],
)
def test_tampering_with_an_export_names_the_first_bad_event(export, change, named):
    export.write_bytes(b"".join(change(export.read_bytes().splitlines(keepends=True))))
    status, said = command("audit", "verify", export)
    assert status == 1 and named in said


def test_the_key_inside_an_export_is_never_trusted(export, history, other_host, tmp_path):
    (tmp_path / "key.txt").write_text(command("audit", "key")[1] + "\n")
    other_host()
    assert command("audit", "verify", export)[0] == 1
    assert command("audit", "verify", export, "--checkpoint", history)[1].startswith("Event 11 and all after it")
    assert command("audit", "verify", export, "--key", tmp_path / "key.txt")[0] == 0


def test_a_broken_ledger_is_not_exported_and_the_last_export_is_kept(export):
    before = export.read_bytes()
    tamper("UPDATE ledger_event SET actor = 'x' WHERE id = 2")
    assert command("audit", "export", export)[0] == 1
    assert export.read_bytes() == before and list(export.parent.iterdir()) == [export]


def test_only_an_auditor_of_all_projects_may_export(person, monkeypatch, tmp_path):
    statuses = []
    for actor in (person("a", "auditor"), person("b", "auditor", ["shop"]), person("c", "submitter")):
        monkeypatch.setenv("AUTOPLATFORM_TOKEN", issue_token(actor.user, SYSTEM)[1])
        statuses.append(command("audit", "export", tmp_path / "out")[0])
    assert statuses == [0, 2, 2]


def test_bad_input_gets_one_sentence(tmp_path, monkeypatch):
    assert command("audit", "verify", tmp_path / "absent")[0] == 2
    assert command("audit", "verify", "--key", "nonsense")[0] == 2
    assert command("audit", "verify", "--checkpoint", "nonsense")[0] == 2
    assert command("audit", "export", tmp_path / "absent" / "out")[0] == 2
    assert command("audit", "export", tmp_path)[0] == 2
    monkeypatch.setenv(keys.VARIABLE, "short")
    status, said = command("audit", "key")
    assert status == 2 and keys.VARIABLE in said and "short" not in said
