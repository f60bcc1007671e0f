import json
from base64 import b64decode, b64encode
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from approvals.ledger.keys import signer
from approvals.ledger.models import Event
from runs.actions.purge import purge_expired
from runs.models import Run
from tests.support.commands import command
from tests.support.ledger import drop_guards
from tests.support.repos import FIX, GOAL
from tests.support.server import Home


def statement_of(bundle):
    return json.loads(b64decode(bundle["envelope"]["payload"]))


def alterations(bundle):
    envelope, events, artifacts = bundle["envelope"], bundle["events"], bundle["artifacts"]
    payload = b64encode(b64decode(envelope["payload"]).replace(b"the-approver", b"someone-else")).decode()
    edited = events[1] | {"event": events[1]["event"].replace("the-submitter", "someone-else")}
    yield "statement was altered", {"envelope": envelope | {"payload": payload}}
    yield "cannot be read", {"envelope": envelope | {"payload": "!"}}
    yield "missing or altered", {"events": [events[0], edited, *events[2:]]}
    yield "missing or altered", {"events": events[1:]}
    yield "the bundle holds", {"events": events[:-1]}
    yield "was altered", {"artifacts": artifacts | {min(artifacts): "other"}}
    yield "was removed", {"artifacts": dict(list(artifacts.items())[1:])}
    yield "not the one", {"commit": b64encode(b"tree 0").decode()}
    yield "not an evidence bundle", {"version": 2}


def test_a_bundle_verifies_elsewhere_with_the_public_key_alone_and_no_alteration_does(live, tmp_path, monkeypatch):
    run = live.platform.decide(live.platform.settle(live.platform.submit(live.project)))
    file, key = tmp_path / "bundle.json", signer().key
    monkeypatch.chdir(live.repo.path)
    assert "approve, by the-approver" in command("evidence", "find", "HEAD")[1]
    assert command("evidence", "find", "HEAD~1")[0] == 2
    assert command("evidence", "export", "HEAD", file)[0] == 0
    bundle = json.loads(file.read_text())
    statement = statement_of(bundle)
    assert statement["subject"][0]["digest"] == {"gitCommit": live.repo.tip()}
    assert bundle["artifacts"][statement["predicate"]["goal"]] == GOAL
    assert statement["predicate"]["tree"] == live.repo.tip("HEAD^{tree}")
    assert len(json.loads(bundle["artifacts"][statement["predicate"]["assessment"]])["evidence"]["fixed"]) == 2
    assert FIX in bundle["artifacts"].values()

    payload = b64decode(bundle["envelope"]["payload"])
    Ed25519PublicKey.from_public_bytes(b64decode(key.removeprefix("ed25519:"))).verify(
        b64decode(bundle["envelope"]["signatures"][0]["sig"]),
        b"DSSEv1 28 application/vnd.in-toto+json %d %s" % (len(payload), payload),
    )
    assert run.commit in Home(tmp_path / "elsewhere").output("evidence", "verify", file, "--key", key)
    assert command("evidence", "verify", file, "--key", "ed25519:" + "A" * 43 + "=")[1].startswith("No trusted key")
    for expected, change in alterations(bundle):
        file.write_text(json.dumps(bundle | change))
        status, said = command("evidence", "verify", file)
        assert status == 1 and expected in said

    purge_expired(older_than=timedelta(0))
    file.write_text(json.dumps(live.auditor.get(f"runs/{run.id}/evidence/")))
    assert "def total(prices):\\n    return sum(prices)\\n```" not in file.read_text()
    assert command("evidence", "verify", file)[0] == command("audit", "verify")[0] == 0


@pytest.fixture
def queued(world):
    return world.platform.submit(world.project)


def test_a_bundle_states_what_the_ledger_says_and_not_what_a_row_was_edited_to(world, queued):
    Run.objects.update(state="succeeded", submitter_name="someone-else", commit="c" * 40)
    statement = statement_of(world.auditor.get(f"runs/{queued.id}/evidence/"))
    facts = statement["predicate"]
    assert (facts["state"], facts["commit"], facts["submitter"]["name"]) == ("queued", None, "the-submitter")
    assert statement["subject"] == [{"name": "goal", "digest": {"sha256": facts["goal"]}}]


def test_no_bundle_is_signed_over_an_altered_event(world, queued):
    drop_guards()
    Event.objects.filter(run=queued.id).update(actor="someone-else")
    assert world.auditor.call("GET", f"runs/{queued.id}/evidence/").status_code == 409
