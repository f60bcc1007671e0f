from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.ledger import merkle
from approvals.ledger.signing import SignedRoot
from tests.api.conftest import error


def test_a_project_is_added_with_defaults_and_an_unknown_key_is_named(world):
    body = {"name": "shop.v2", "repo": str(world.repo.path), "test_command": "pytest", "test_env": {"PORT": 80}}
    refused = world.admin.post("projects/", body | {"policy": {"max_atempts": 2}})
    assert refused.json()["error"]["message"] == "policy.max_atempts: unknown key."
    assert world.admin.post("projects/", body | {"repo": str(world.repo.path / "absent")}).status_code == 400
    added = world.admin.post("projects/", body)
    assert added.status_code == 201 and added.json() == world.submitter.get("projects/shop.v2/")
    assert (added.json()["branch"], added.json()["policy"]["merge"]) == ("main", "approval")
    assert world.admin.post("projects/", body).status_code == 400


def test_a_change_keeps_the_other_keys_and_a_weakening_waits_for_a_second_person(world):
    path = f"projects/{world.project.name}/"
    stricter = world.admin.call("PATCH", path, {"policy": {"protected_paths": ["calc.py"]}})
    assert (stricter.status_code, stricter.json()["policy"]["builder"]) == (200, world.model.name)
    weaker = world.admin.call("PATCH", path, {"policy": {"merge": "auto"}})
    assert (weaker.status_code, weaker.json()["policy"]["merge"]) == (202, "approval")
    assert world.auditor.results("policies/?state=proposed", "changes") == [
        [{"key": "merge", "old": "approval", "new": "auto", "weakens": True}]
    ]
    [request] = world.approver.get("approvals/?kind=policy&state=pending")["results"]
    decide = f"approvals/{request['id']}/decide/", {"decision": "approve", "digest": request["digest"]}
    assert error(world.admin.post(*decide)) == (403, "own_request")
    assert world.approver.post(*decide).status_code == 200
    assert world.auditor.get(path)["policy"]["merge"] == "auto"


@pytest.mark.parametrize("bad", [{"api_key": "sk-hush"}, {"api_key_env": "sk-hush"}, {"temperature": "nan"}])
def test_a_provider_with_a_key_or_a_bad_value_is_refused(world, bad):
    answer = world.admin.post("providers/", {"name": "m", "base_url": world.model.url, "model": "m"} | bad)
    assert error(answer) == (400, "invalid") and next(iter(bad)) in answer.json()["error"]["message"]
    assert b"hush" not in answer.content


def test_a_provider_is_added_and_changed(world):
    assert world.admin.post("providers/", {"name": "m", "base_url": world.model.url, "model": "a"}).status_code == 201
    changed = world.admin.call("PATCH", "providers/m/", {"model": "b"}).json()
    assert (changed["model"], changed["base_url"]) == ("b", world.model.url)


def test_a_user_is_added_given_a_token_limited_and_disabled(world):
    added = world.admin.post("users/", {"name": "ann@example.invalid", "role": "auditor", "projects": ["shop"]}).json()
    assert "/welcome/" in added["link"]
    secret = world.admin.post("tokens/", {"user": added["name"], "days": 1}).json()["token"]
    as_ann = {"Authorization": f"Bearer {secret}"}
    world.admin.call("PATCH", f"users/{added['name']}/", {"role": "approver"})
    me = world.admin.call("GET", "me/", **as_ann).json()
    assert (me["role"], me["projects"]) == ("approver", ["shop"])
    assert world.admin.call("PATCH", f"users/{added['name']}/", {"projects": None}).json()["projects"] is None
    world.admin.call("PATCH", f"users/{added['name']}/", {"active": False})
    assert world.admin.call("GET", "me/", **as_ann).status_code == 401


def test_users_see_and_revoke_their_own_tokens_alone(world):
    assert world.auditor.results("tokens/") == [world.auditor.token.pk]
    assert world.auditor.post(f"tokens/{world.admin.token.pk}/revoke/").status_code == 404
    assert world.auditor.post(f"tokens/{world.auditor.token.pk}/revoke/").json()["state"] == "revoked"
    assert world.auditor.call("GET", "me/").status_code == 401


def test_a_channel_is_added_changed_and_removed(world):
    assert world.admin.post("channels/", {"name": "chat", "kind": "webhook", "secret_env": "X"}).status_code == 400
    assert world.admin.post("channels/", {"name": "chat", "kind": "apprise", "secret_env": "X"}).status_code == 201
    assert world.admin.call("PATCH", "channels/chat/", {"topics": ["run"]}).json()["topics"] == ["run"]
    removals = [world.admin.call("DELETE", "channels/chat/", **{"Idempotency-Key": "k"}) for _ in range(2)]
    assert [answer.status_code for answer in removals] == [204, 204]
    assert world.admin.results("channels/", "name") == []


def test_the_switch_stops_and_starts(world):
    world.admin.post("switch/stop/", {"reason": "Incident"})
    assert world.submitter.get("switch/state/") == {"stopped": True, "by": "the-admin", "reason": "Incident"}
    assert not world.admin.post("switch/start/").json()["stopped"]


def test_a_client_can_check_inclusion_and_consistency_for_itself(world):
    old = world.auditor.get("ledger/checkpoint/")
    number = world.rows()["events"]
    new, found = (
        world.auditor.get(f"ledger/checkpoint/?since={old['size']}"),
        world.auditor.get(f"events/{number}/proof/"),
    )
    [signed] = SignedRoot.all_in(found["checkpoint"])
    root, leaf = bytes.fromhex(new["root"]), merkle.leaf_hash(found["event"].encode())
    assert signed.is_genuine() and leaf.hex() == world.auditor.get(f"events/{number}/")["hash"]
    assert merkle.includes(root, signed.size, number - 1, leaf, [*map(bytes.fromhex, found["proof"])])
    proof = [*map(bytes.fromhex, new["consistency"])]
    assert merkle.extends(root, new["size"], bytes.fromhex(old["root"]), old["size"], proof)
    assert world.auditor.get("ledger/verify/")["intact"]


def test_those_whom_a_policy_names_decide_its_weakening(world):
    named, path = [world.caller(name, "approver") for name in ("ann", "bob")], f"projects/{world.project.name}/"
    world.admin.call("PATCH", path, {"policy": {"approvers": ["ann", "bob"], "approvals_required": 2}})
    world.admin.call("PATCH", path, {"policy": {"approvers": []}})
    [request] = world.approver.get("approvals/?kind=policy")["results"]
    decide = f"approvals/{request['id']}/decide/", {"decision": "approve", "digest": request["digest"]}
    assert error(world.approver.post(*decide)) == (403, "not_named")
    assert [each.post(*decide).json()["state"] for each in named] == ["pending", "approved"]


def test_a_purge_goes_by_the_retention_period_alone(world):
    old, recent = (world.rows()["runs"] for _ in range(2))
    for run, days in ((old, 31), (recent, 29)):
        world.project.runs.filter(pk=run).update(finished_at=timezone.now() - timedelta(days))
    world.project.versions.update(policy_values=world.project.version.policy_values | {"retention_days": 30})
    assert error(world.admin.post("runs/purge/", {"days": 0})) == (400, "invalid")
    assert world.admin.post("runs/purge/").json() == {"runs": 1}
    assert world.project.runs.get(purged=True).pk == old
