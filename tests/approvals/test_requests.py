import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from approvals.errors import Conflict, Forbidden, Invalid, NotFound
from approvals.ledger.actors import SYSTEM, Actor
from approvals.ledger.models import Event
from approvals.requests import decide, digest_of, expire_due, open_request, withdraw
from approvals.signin import first_sign_in
from approvals.users import set_active

pytestmark = pytest.mark.django_db
TERMINAL = Actor.os_user()


def ask(submitter=TERMINAL, **options):
    about = {"kind": "merge", "run": "r1", "project": "shop", "title": "Merge it", "reasons": [], "details": {}}
    return open_request(**about | {"self_approval": False} | options, facts={"tree": "abc"}, submitter=submitter)


@pytest.fixture
def settled():
    return []


@pytest.fixture
def answer(settled):
    def give(request, actor, decision="approve", comment="", digest=None):
        on_settled = lambda request, actor: settled.append(request.state)  # noqa: E731
        return decide(request.pk, actor, decision, digest or request.digest, comment, on_settled).state

    return give


def pass_time(monkeypatch, **span):
    later = timezone.now() + timedelta(**span)
    monkeypatch.setattr(timezone, "now", lambda: later)


def test_a_digest_depends_on_the_facts_and_not_on_their_order():
    assert digest_of({"a": 1, "b": 2}) == digest_of({"b": 2, "a": 1}) != digest_of({"a": 1, "b": 3})


@pytest.mark.parametrize(
    ("decision", "state"), [("approve", "approved"), ("reject", "rejected"), ("request_changes", "changes_requested")]
)
def test_a_decision_settles_a_request_once(person, answer, settled, decision, state):
    request = ask()
    assert answer(request, person("ann", "approver"), decision, "a private remark") == state
    with pytest.raises(Conflict):
        answer(request, person("bob", "approver"))
    assert settled == [state]
    assert not Event.objects.filter(data_json__contains="private remark")


def test_refusals_change_nothing_and_are_on_the_ledger(person, answer, settled):
    ann, request = person("ann", "approver"), ask()
    for actor in (person("s", "submitter"), person("a", "auditor"), person("o", "approver", ["other"]), SYSTEM):
        with pytest.raises(Forbidden):
            answer(request, actor)
    with pytest.raises(Conflict):
        answer(request, ann, digest="0" * 64)
    with pytest.raises(Invalid):
        answer(request, ann, "request_changes", " ")
    with pytest.raises(NotFound):
        decide(10**30, ann, "approve", "", "", print)
    refusals = Event.objects.filter(kind="approval.refused", run="r1").order_by("id")
    assert [event.data["code"] for event in refusals] == ["forbidden"] * 4 + ["digest_differs", "invalid"]
    assert not settled and not request.decisions.exists()


def test_a_decision_is_undone_if_what_follows_from_it_fails(person):
    request = ask()
    with pytest.raises(ZeroDivisionError):
        decide(request.pk, person("ann", "approver"), "approve", request.digest, "", lambda *_: 1 / 0)
    request.refresh_from_db()
    assert request.state == "pending" and not Event.objects.filter(kind="approval.decided")


def test_several_approvals_must_come_from_different_people(person, answer, settled):
    ann, bob, request = person("ann", "approver"), person("bob", "admin"), ask(required=2)
    assert answer(request, ann) == "pending"
    with pytest.raises(Conflict):
        answer(request, ann)
    assert answer(request, bob) == "approved"
    assert settled == ["approved"]


def test_one_rejection_outweighs_an_approval(person, answer):
    request = ask(required=2)
    answer(request, person("ann", "approver"))
    assert answer(request, person("bob", "approver"), "reject") == "rejected"


def test_named_approvers_exclude_admins_and_the_terminal(person, answer):
    request = ask(person("sue", "submitter"), approvers=["ann"])
    for actor in (person("boss", "admin"), TERMINAL):
        with pytest.raises(Forbidden, match="ann"):
            answer(request, actor)
    assert answer(request, person("ann", "approver")) == "approved"


def test_a_submitter_decides_only_where_policy_allows_or_nobody_else_could(person, answer):
    boss, ann = person("boss", "admin"), person("ann", "approver")
    person("elsewhere", "approver", ["other"])
    with pytest.raises(Forbidden, match="ann"):
        answer(ask(boss), boss)
    assert answer(ask(boss, self_approval=True), boss) == "approved"
    set_active(ann.user, False, SYSTEM)
    assert answer(ask(boss), boss) == "approved"
    assert [event.data["self_approved"] for event in Event.objects.filter(kind="approval.decided")] == [True, True]


def test_the_terminal_is_a_person_under_the_same_rule(person, answer):
    assert answer(ask(), TERMINAL) == "approved"
    ann = person("ann", "approver")
    with pytest.raises(Forbidden):
        answer(ask(), TERMINAL)
    request = ask(ann)
    answer(request, TERMINAL)
    assert not request.decisions.get().self_approved


def test_the_first_admin_is_the_same_person_as_the_terminal(answer):
    first_sign_in()
    User.objects.update(last_login=timezone.now())
    owner = Actor.of(User.objects.get())
    for submitter, decider in ((TERMINAL, TERMINAL), (TERMINAL, owner), (owner, TERMINAL)):
        request = ask(submitter)
        assert answer(request, decider) == "approved" and request.decisions.get().self_approved
    request = ask(required=2)
    answer(request, owner)
    with pytest.raises(Conflict):
        answer(request, TERMINAL)


def test_a_first_admin_who_never_signed_in_locks_nobody_out(person, answer):
    first_sign_in()
    solo = person("solo", "admin")
    assert answer(ask(solo), solo) == "approved"


def test_a_request_is_recalled_once_and_then_expires(person, answer, settled, monkeypatch):
    request, forever = ask(expires_in=timedelta(hours=4)), ask()
    for hours in (1, 2.5, 0.1):
        pass_time(monkeypatch, hours=hours)
        expire_due(print)
    assert Event.objects.filter(kind="approval.reminded").count() == 1
    pass_time(monkeypatch, hours=1)
    with pytest.raises(Conflict, match="expired"):
        answer(request, person("late", "approver"))
    for _ in range(2):
        expire_due(lambda request, actor: settled.append((request.pk, request.state)))
    forever.refresh_from_db()
    assert (settled, forever.state) == ([(request.pk, "expired")], "pending")


def test_a_withdrawn_request_cannot_be_approved(person, answer):
    ann, request, other = person("ann", "approver"), ask(), ask(run="r2")
    withdraw("r1", SYSTEM)
    with pytest.raises(Conflict, match="withdrawn"):
        answer(request, ann)
    assert answer(other, ann) == "approved"


@pytest.mark.django_db(transaction=True)
def test_approvers_who_race_give_one_outcome(person, answer, settled):
    racers = [(person(f"p{n}", "approver"), ("approve", "reject")[n % 2]) for n in range(6)]
    request, start = ask(), threading.Barrier(len(racers))

    def race(racer):
        start.wait()
        try:
            return answer(request, *racer)
        except Conflict:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(len(racers)) as pool:
        outcomes = [outcome for outcome in pool.map(race, racers) if outcome]
    assert len(outcomes) == request.decisions.count() == 1
    assert settled == outcomes
