"""The forms for projects, policies, providers, people and channels."""

import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from approvals.ledger.models import Event
from approvals.models import ApprovalRequest, Channel, Token
from approvals.tokens import authenticate
from runs.actions.projects import set_policy
from runs.admin.text import url_of
from runs.models import Project, Provider
from runs.specs.policy import Policy, Setup
from tests.admin.conftest import filled, signed_in, text_of

DEPLOY = {"start_command": "up", "switch_command": "go", "stop_command": "down", "health_url": "http://x:{port}/"}


def send(client, address, **changes):
    return client.post(address, filled(client.get(address).context["form"], **changes))


def edit(site, **changes):
    answer = send(site.admin, url_of(site.project, "edit"), **changes)
    site.project.refresh_from_db()
    return answer


def test_a_name_and_a_repository_make_a_project_with_the_defaults(site):
    assert send(site.admin, url_of(Project, "add"), name="shop", repo=str(site.repo.path)).status_code == 302
    version = Project.objects.get(name="shop").version
    assert (version.policy, version.setup) == (Policy(), Setup(branch="main"))


def test_a_path_that_is_no_repository_is_named_and_nothing_typed_is_lost(site, tmp_path):
    page = text_of(send(site.admin, url_of(Project, "add"), name="shop", repo=str(tmp_path), token_cap="777"), 400)
    assert "repo:" in page
    assert 'value="777"' in page


def test_every_key_has_a_field_with_help(site):
    form = site.admin.get(url_of(site.project, "edit")).context["form"]
    assert all(form[key].help_text for key in [*Setup.model_fields, *Policy.model_fields])


def test_a_change_of_one_key_leaves_every_other_exactly_as_it_was(site):
    setup = Setup.parse({"branch": "main", "test_command": "one\ntwo", "services": ["a\nb"], "test_env": {"A": "b=c"}})
    rules = {"cost_cap": "1.50", "strictness": {"docs": "strict"}, "tag": {"prefix": ""}, "plan_approval": False}
    policy = Policy.parse(rules | {"deploy": {"target": "commands", **DEPLOY}, "min_score": 7.5, "min_auditors": 0})
    set_policy(site.platform.admin, site.project, setup, policy)
    request = ApprovalRequest.objects.get(kind="policy")
    site.approver.post(url_of(request, "decide"), {"decision": "approve", "digest": request.digest})
    assert edit(site, max_attempts="9", test_command="one\r\ntwo").status_code == 302
    assert site.project.version.setup == setup
    assert site.project.version.policy == policy.model_copy(update={"max_attempts": 9})


def test_lists_pairs_and_nested_sections_are_read_as_people_type_them(site):
    nested = {f"deploy.commands.{key}": value for key, value in DEPLOY.items()}
    edit(site, protected_paths=" ci/ \r\n\r\n*.lock\r\n", test_env="A = 1\r\nB=", deploy="commands", tag="on", **nested)
    proposed = site.project.versions.latest("number")
    assert proposed.policy.protected_paths == ["ci/", "*.lock"]
    assert proposed.setup.test_env == {"A": "1", "B": ""}
    assert (proposed.policy.deploy.start_command, proposed.policy.tag.prefix) == ("up", "v")


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"token_cap": "-1"}, "token_cap"),
        ({"min_score": "nan"}, "min_score"),
        ({"test_env": "no equals sign"}, "test_env"),
        ({"strictness": "docs=lax"}, "strictness"),
        ({"deploy": "fly"}, "deploy.fly.app"),
        ({"tag": "on", "tag.prefix": "-x"}, "tag.prefix"),
        ({"agent": "aider", "agent_command": "mine"}, "__all__"),
    ],
)
def test_a_bad_value_is_marked_on_its_field(site, changes, field):
    assert field in edit(site, **changes).context["form"].errors
    assert site.project.versions.count() == 1


def test_a_preview_shows_the_diff_and_saves_nothing(site):
    page = text_of(edit(site, merge="auto", preview=""))
    assert '<div class="del"><code>approval</code></div><div class="add"><code>auto</code></div>' in page
    assert "Weakens the policy" in page
    assert site.project.versions.count() == 1


def test_a_weaker_policy_waits_for_a_second_person(site):
    assert "second person" in text_of(site.admin.get(edit(site, merge="auto").url))
    assert site.project.version.policy.merge == "approval"
    request = ApprovalRequest.objects.get()
    decision = {"decision": "approve", "digest": request.digest}
    assert "another must decide" in text_of(site.admin.post(url_of(request, "decide"), decision), 403)
    assert "Weakens the policy" in text_of(site.approver.post(url_of(request, "decide"), decision, follow=True))
    assert Project.objects.get().version.policy.merge == "auto"


def test_a_form_that_was_opened_before_anothers_change_does_not_undo_it(site):
    stale = filled(site.admin.get(url_of(site.project, "edit")).context["form"], max_parallel="2")
    edit(site, max_attempts="9")
    assert "meanwhile" in text_of(site.admin.post(url_of(site.project, "edit"), stale), 409)
    assert Project.objects.get().version.policy.max_attempts == 9


def test_a_provider_is_added_and_changed_but_a_key_is_never_stored(site):
    given = {"name": "local", "base_url": site.world.model.url, "model": "small"}
    assert "not the key itself" in text_of(send(site.admin, url_of(Provider, "add"), **given, api_key_env="sk-1"), 400)
    send(site.admin, url_of(Provider, "add"), **given)
    assert send(site.admin, url_of(Provider.objects.get(name="local"), "edit"), model="large").status_code == 302
    assert Provider.objects.get(name="local").model == "large"


def test_a_new_user_gets_a_link_and_can_be_limited_and_disabled(site):
    page = text_of(send(site.admin, url_of(User, "add"), name="new", role="approver"))
    assert "Choose a password" in text_of(Client().get(re.search(r"/welcome/[^<]+", page)[0], follow=True))
    user, limit = User.objects.get(username="new"), {"role": "auditor", "projects": [site.project.name]}
    assert "either every project" in text_of(send(site.admin, url_of(user, "edit"), **limit), 400)
    send(site.admin, url_of(user, "edit"), **limit, everywhere=False)
    site.admin.post(url_of(user, "disable"))
    user.refresh_from_db()
    assert (user.member.role, user.member.projects, user.is_active) == ("auditor", [site.project.name], False)


def test_a_token_is_shown_once_is_ones_own_and_can_be_revoked(site):
    page = text_of(send(site.submitter, url_of(Token, "add"), user=site.platform.admin.user.pk))
    secret, token = re.search(r"apt_\w{64}", page)[0], Token.objects.latest("id")
    assert authenticate(secret).username == "the-submitter"
    assert secret not in text_of(site.submitter.get(url_of(token)))
    assert site.approver.post(url_of(token, "revoke")).status_code == 404
    site.submitter.post(url_of(token, "revoke"))
    assert authenticate(secret) is None


def test_a_channel_is_added_changed_and_removed(site):
    send(site.admin, url_of(Channel, "add"), name="chat", kind="apprise", secret_env="CHAT", topics="approval\r\nrun")
    send(site.admin, url_of(Channel.objects.get(), "edit"), project=site.project.name)
    assert list(Channel.objects.values_list("project", "topics")) == [(site.project.name, ["approval", "run"])]
    site.admin.post(url_of(Channel.objects.get(), "remove"))
    assert not Channel.objects.exists()


def test_a_change_of_password_is_on_the_ledger(site):
    user = site.platform.approver.user
    user.set_password("the old one 4711")
    user.save()
    client, new = signed_in(user), dict.fromkeys(["new_password1", "new_password2"], "the new one 4711")
    for old, events in (("a wrong one", 0), ("the old one 4711", 1)):
        client.post("/admin/password_change/", new | {"old_password": old})
        assert Event.objects.filter(kind="user.password_set", actor=user.username).count() == events
