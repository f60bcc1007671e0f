from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from approvals.errors import Conflict, Forbidden
from approvals.ledger.actors import SYSTEM, Actor
from approvals.ledger.models import Event
from approvals.models import Token
from approvals.roles import Role, may, visible_projects
from approvals.signin import MOST_FAILURES_A_MINUTE, first_sign_in, record_failure
from approvals.tokens import authenticate, issue_token, revoke_token
from approvals.users import find_user, set_active, set_role
from tests.support.commands import command

pytestmark = pytest.mark.django_db
PASSWORD = "a long walk by the river"


def kinds():
    return list(Event.objects.order_by("id").values_list("kind", flat=True))


def choose_password(client, link, password=PASSWORD):
    page = client.get(urlsplit(link).path, follow=True)
    return client.post(page.request["PATH_INFO"], {"new_password1": password, "new_password2": password})


def test_adduser_ends_with_a_token_that_is_stored_only_as_a_hash(django_assert_num_queries):
    status, said = command("adduser", "ann", "--role", "approver", "--project", "shop")
    secret = said.splitlines()[-1]
    with django_assert_num_queries(1):
        user = authenticate(secret)
        assert (status, user.username, visible_projects(user)) == (0, "ann", ["shop"])
    assert secret not in str([*Token.objects.values(), *Event.objects.values()])
    assert not user.has_usable_password()
    assert kinds() == ["user.added", "user.link_issued", "token.issued"]


@pytest.mark.parametrize("arguments", [["ANN"], ["two words"], [""], ["x" * 151], ["\x1b[2J"], ["b", "--project", "p"]])
def test_adduser_refuses_bad_input_and_leaves_nothing(person, arguments):
    person("ann", "auditor")
    status, said = command("adduser", *arguments, "--role", "admin")
    assert status == 2 and said.isprintable()
    assert User.objects.count() == Event.objects.count() == 1


def test_a_token_stops_when_it_expires_is_revoked_or_its_user_is_disabled(person, monkeypatch):
    user = person("ann", "approver").user
    (_, brief), (revoked, spent), (_, lasting) = (issue_token(user, SYSTEM, days=days) for days in (1, 9, 9))
    assert command("token", "revoke", revoked.pk)[0] == 0
    later = timezone.now() + timedelta(days=2)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert [authenticate(secret) for secret in (brief, spent, lasting, "", "\udcff")] == [None, None, user, None, None]
    assert [line.split()[-2] for line in command("token", "list")[1].splitlines()[1:]] == [
        "expired",
        "revoked",
        "active",
    ]
    command("user", "disable", "ann")
    assert authenticate(lasting) is None


def test_only_an_admin_handles_other_peoples_tokens_and_roles(person):
    ann, bob = person("ann", "approver"), person("bob", "approver")
    token, _ = issue_token(bob.user, bob)
    for attempt in (
        lambda: issue_token(bob.user, ann),
        lambda: revoke_token(token.pk, ann),
        lambda: set_role(ann.user, "admin", ann),
        lambda: set_active(bob.user, False, ann),
    ):
        with pytest.raises(Forbidden):
            attempt()


def test_a_bad_token_in_the_environment_never_falls_back_to_the_os_user(monkeypatch):
    monkeypatch.setenv("AUTOPLATFORM_TOKEN", "apt_wrong")
    assert command("adduser", "ann", "--role", "admin")[0] == 2


def test_the_last_admin_cannot_step_down(person):
    boss = person("boss", "admin")
    with pytest.raises(Conflict):
        set_role(boss.user, "auditor", boss)
    with pytest.raises(Conflict):
        set_active(boss.user, False, boss)
    person("next", "admin")
    set_role(boss.user, "auditor", boss)
    assert not may(boss, Role.ADMIN)


def test_a_new_role_keeps_the_limit_to_projects_until_it_is_lifted(person):
    person("ann", "approver", ["shop"])
    command("user", "role", "ann", "auditor")
    assert visible_projects(find_user("ann")) == ["shop"]
    command("user", "role", "ann", "auditor", "--all-projects")
    assert command("user", "list")[1].splitlines()[1].split() == ["ann", "auditor", "all"]


def test_models_outsiders_and_users_without_a_role_have_no_rights():
    assert not may(Actor("model", "m"), Role.SUBMITTER)
    assert not may(Actor("outside", "o"), Role.APPROVER)
    assert not may(Actor.of(User.objects.create(username="bare", is_staff=True)))


def test_the_first_link_survives_a_preview_and_works_once(client):
    link = first_sign_in()
    assert first_sign_in() and User.objects.count() == 1
    assert Client().get(link, follow=True).status_code == 200
    assert choose_password(client, link, "password").status_code == 200
    assert choose_password(client, link).url == "/admin/"
    assert client.session["_auth_user_id"] == str(User.objects.get().pk)
    assert Client().get(link, follow=True).status_code == 410
    assert first_sign_in() is None
    assert kinds()[-2:] == ["user.password_set", "user.signed_in"]


def test_no_first_link_is_made_for_an_admin_who_was_added_by_name(person):
    person("boss", "admin")
    assert first_sign_in() is None


def test_a_disabled_users_link_does_not_work(person, client):
    person("ann", "approver")
    link = command("user", "link", "ann")[1]
    command("user", "disable", "ann")
    assert choose_password(client, link).status_code == 410


def test_failed_sign_ins_are_recorded_without_what_a_stranger_typed(person, client):
    person("ann", "approver")
    for name in ("ann", "my-secret-password"):
        client.post("/admin/login/", {"username": name, "password": "wrong"})
    failures = Event.objects.filter(kind="user.sign_in_failed").order_by("id")
    assert [event.data["user"] for event in failures] == ["ann", None]


def test_a_flood_of_failed_sign_ins_does_not_flood_the_ledger():
    for number in range(3 * MOST_FAILURES_A_MINUTE):
        record_failure({"username": f"guess{number}"})
    assert len(kinds()) == MOST_FAILURES_A_MINUTE
