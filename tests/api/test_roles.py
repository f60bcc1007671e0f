"""Every role against every operation in the schema, so that a new endpoint is covered as soon as it exists."""

import pytest
from django.db import transaction

from runs.api.urls import RESOURCES
from tests.api.conftest import PREFIX, error, filled, operations

ROLES = {"approver", "submitter", "auditor"}
# Who may call, besides an admin. The first match counts.
ALLOWED = [
    ("GET", ("events/", "ledger/", "providers/", "runs/{id}/evidence/"), {"auditor"}),
    ("GET", ("users/", "channels/", "notifications/", "instances/"), set()),
    ("GET", ("",), ROLES),
    ("POST", ("runs/purge/",), set()),
    ("POST", ("runs/{id}/replay/",), {"submitter", "auditor"}),
    ("POST", ("runs/",), {"submitter"}),
    ("POST", ("approvals/{id}/decide/", "deliveries/{id}/rollback/"), {"approver"}),
    ("POST", ("tokens/{id}/revoke/",), ROLES),
]


def allowed(method, path):
    return next((roles for how, starts, roles in ALLOWED if how == method and path.startswith(starts)), set())


def status_of(caller, method, path, ids):
    """Sends a body that no action accepts, and undoes whatever happens all the same."""
    body = {"decision": "approve", "digest": ""} if path.endswith("decide/") else {"no_such_key": 1}
    with transaction.atomic():
        answer = caller.call(method, filled(path, ids) + "?wait=0", None if method == "GET" else body)
        answer.getvalue()
        transaction.set_rollback(True)
    return answer.status_code


@pytest.mark.parametrize("role", ["admin", *sorted(ROLES)])
def test_each_role_reaches_what_it_should_and_nothing_else(world, role):
    ids = world.rows()
    statuses = {operation: status_of(getattr(world, role), *operation, ids) for operation in operations()}
    refused = {operation for operation, status in statuses.items() if status == 403}
    assert refused == {operation for operation in operations() if role not in {"admin", *allowed(*operation)}}
    assert max(statuses.values()) < 500


def test_nothing_answers_without_a_token_even_in_a_signed_in_browser(world, client):
    ids = world.rows()
    client.force_login(world.admin.actor.user, "django.contrib.auth.backends.ModelBackend")
    for method, path in operations():
        answer = client.generic(method, PREFIX + filled(path, ids))
        assert (error(answer), answer["WWW-Authenticate"]) == ((401, "not_authenticated"), "Bearer"), path


@pytest.mark.parametrize("role", sorted(ROLES))
def test_a_user_limited_to_one_project_learns_nothing_of_another(world, role):
    hidden = world.add_project()
    own, other = world.rows(), world.rows(hidden, "A secret goal.")
    limited = world.caller("limited", role, [world.project.name])
    for method, path in operations():
        resource = path.split("/")[0]
        if "{" in path and resource in other and RESOURCES[resource].project_lookup:
            assert status_of(limited, method, path, other) in (403, 404), path
        elif "{" not in path and method == "GET":
            for query in ("", f"?project={hidden.name}"):
                text = limited.call("GET", path + query).getvalue().decode()
                assert not any(word in text for word in (hidden.name, other["runs"], "secret goal")), path
    assert limited.results("runs/") == [own["runs"]]
    assert limited.post("runs/", {"project": hidden.name, "goal": "x"}).status_code == 403


def test_only_its_submitter_or_an_admin_controls_a_run(world):
    run, other = world.rows()["runs"], world.caller("other", "submitter")
    assert [other.post(f"runs/{run}/{action}/").status_code for action in ("cancel", "pause", "resume")] == [403] * 3
    assert world.admin.post(f"runs/{run}/cancel/").json()["state"] == "cancelled"


def test_no_call_sets_a_state(world):
    ids = world.rows()
    for resource in ("runs", "phases", "attempts", "approvals", "events", "policies"):
        for method in ("PATCH", "PUT", "DELETE"):
            answer = world.admin.call(method, f"{resource}/{ids[resource]}/", {"state": "succeeded"})
            assert error(answer) == (405, "method_not_allowed")
    assert (
        world.admin.post("runs/", {"project": world.project.name, "goal": "x", "state": "succeeded"}).status_code == 400
    )
