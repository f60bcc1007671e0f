import sys
from contextlib import closing

import pytest
from django.core.management import call_command

from approvals.errors import Conflict, Forbidden, Invalid
from runs.actions.control import cancel, pause, resume
from runs.actions.decide import decide
from runs.actions.rollback import roll_back
from runs.delivery.deploy import shell
from runs.delivery.deploy.commands import Commands
from runs.delivery.deploy.target import DeployError, Version
from runs.evidence.gathering import export_bundle
from runs.models import Artifact, Delivery
from runs.specs.policy import Policy
from tests.delivery.shop import QUICK, SHOP, Proxy, customers
from tests.delivery.support import delivered, killed_after_each_call
from tests.support.platform import events
from tests.support.processes import free_port, is_alive, until
from tests.support.repos import FIX, Repo, whole
from tests.support.standin import Answer

GREETING = whole("words.py", 'HELLO = "hello"\n')
TEST_GREETING = "def test_greeting():\n    from words import HELLO\n\n    assert HELLO\n"
TEST_MORE = "def test_more():\n    from more import MORE\n\n    assert MORE == 1\n"
WRONG, RIGHT = "3", "7"


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    monkeypatch.setenv("STATE", str(tmp_path / "state"))
    with closing(Proxy(tmp_path / "state")) as running:
        yield running


@pytest.fixture
def shop(platform, tmp_path):
    """Deploys the shop with its bug, then repairs it. Returns both runs; the second waits to be deployed."""

    def prepare(rules, *later_replies, **policy):
        repo = Repo(tmp_path / "shop", SHOP | {"test_words.py": TEST_GREETING})
        project = platform.project(repo, platform.model(GREETING, FIX, *later_replies), deploy=rules, **policy)
        first = platform.settle(platform.submit(project, "Add words.py", target_tests=["test_words.py"]))
        assert platform.decide(first).state == "succeeded"
        return first, platform.settle(platform.submit(project))

    return prepare


def retime(run, **seconds):
    run.overrides = {"policy": {"deploy": run.version.policy.deploy.stored() | seconds}}
    run.save(update_fields=["overrides"])


def approve(platform, run):
    request = platform.pending(run)
    decide(platform.approver, request.pk, "approve", request.digest)


def test_a_repair_is_deployed_and_rolled_back_with_no_request_failing(platform, proxy, shop):
    first, run = shop(proxy.rules(), tag={})
    request, (old,) = platform.pending(run), proxy.running().values()
    assert (request.kind, request.facts["change"]["commit"], proxy.get().text) == ("deploy", run.commit, WRONG)
    with customers(proxy.get) as answers:
        until(lambda: answers[WRONG])
        run = platform.decide(run)
    assert (run.state, set(answers)) == ("succeeded", {WRONG, RIGHT})
    assert delivered(run) == ["merge done", "tag done", "deploy done", "retire done"]
    assert "Tagged v0.0.2" in run.detail and until(lambda: not is_alive(old[0]))

    deployment = run.deliveries.get(kind="deploy")
    with pytest.raises(Forbidden):
        roll_back(platform.submitter, deployment.pk)
    with pytest.raises(Conflict, match="does not have the traffic"):
        roll_back(platform.approver, deployment.replaces_id)
    with customers(proxy.get) as answers:
        until(lambda: answers[RIGHT])
        call_command("rollback", run.id)
    rollback = Delivery.objects.get(kind="rollback")
    assert (rollback.run.state, rollback.commit) == ("succeeded", first.commit)
    assert export_bundle(platform.auditor, rollback.run).commit
    assert (set(answers), proxy.get().text, list(proxy.running())) == ({RIGHT, WRONG}, WRONG, [rollback.target])
    with pytest.raises(Conflict, match="no earlier version"):
        roll_back(platform.approver, rollback.pk)


def test_a_version_that_is_ill_never_keeps_traffic(platform, proxy, shop):
    _, run = shop(proxy.rules())
    ill, old = proxy.state / f"ill-{run.commit}", proxy.running()
    retime(run, start_seconds=0.5)
    ill.touch()
    with customers(proxy.get) as answers:
        run = platform.decide(run)
    assert (run.reason, set(answers), proxy.running()) == ("deploy_failed", {WRONG}, old)
    assert "not healthy within 0.5 s" in run.detail

    ill.unlink()
    retime(run, grace_seconds=200)
    run = platform.settle(resume(platform.admin, run.id))
    approve(platform, run)  # each try is approved anew
    with customers(proxy.get) as answers:
        run = platform.settle(run, lambda: answers[RIGHT] and ill.touch())
    assert (run.reason, set(answers), proxy.running()) == ("deploy_failed", {WRONG, RIGHT}, old)
    assert "fell ill after the switch" in run.detail and proxy.get().text == WRONG


def test_a_person_can_turn_a_deployment_round_but_not_abandon_it(platform, proxy, shop):
    _, run = shop(proxy.rules())
    retime(run, grace_seconds=200)

    def turn_round():
        if watched := run.deliveries.filter(step="watch").first():
            for stop in (cancel, pause):
                with pytest.raises(Conflict):
                    stop(platform.admin, run.id)
            roll_back(platform.approver, watched.pk)

    approve(platform, run)
    run = platform.settle(run, turn_round)
    assert (run.reason, proxy.get().text, len(proxy.running())) == ("deploy_failed", WRONG, 1)
    assert [event.actor for event in events(run, "delivery.switch_back")] == ["the-approver"]


def test_a_declined_deployment_leaves_the_merge_standing(platform, proxy, repo):
    run = platform.decide(platform.build(repo, platform.model(FIX), deploy=proxy.rules()), "reject")
    assert (run.state, run.commit, proxy.running()) == ("succeeded", repo.tip(), {})
    assert "declined" in run.detail


def test_a_kill_after_each_call_to_fly_leaves_one_machine_and_fails_no_request(platform, fly, shop, monkeypatch):
    fly.add_app("shop")
    fly.full_regions.add("ams")
    monkeypatch.setenv("IMAGES", str(fly.images))
    rules = {
        "target": "fly",
        "app": "shop",
        "image": "shop:{commit}",
        "health_path": "/health",
        "regions": ["ams", "fra"],
    }
    _, run = shop(QUICK | rules | {"build_command": 'cp -rT . "$IMAGES/$IMAGE"', "pass_env": ["IMAGES"]})
    approve(platform, run)
    fly.refuse("/uncordon", Answer(429, {"error": "rate limit exceeded"}, {"Retry-After": 0}))
    with customers(lambda: fly.visit("https://shop.fly.dev/")) as answers:
        until(lambda: answers[WRONG])
        calls = killed_after_each_call(lambda: platform.settle(run), fly)
    assert [call.rpartition("/")[2] for call in calls][:5] == ["machines", "machines", "uncordon", "cordon", "stop"]
    assert (delivered(run), set(answers)) == (["merge done", "deploy done", "retire done"], {WRONG, RIGHT})
    (machine,) = fly.machines()
    assert (machine.config["image"], machine.region, len(fly.made)) == (f"shop:{run.commit}", "fra", 2)


@pytest.fixture
def version(tmp_path):
    Repo(tmp_path / "versions/one", SHOP)
    return Version("one", "shop", "0" * 40, 0, tmp_path / "versions/one")


def test_starting_again_after_a_crash_leaves_one_copy(proxy, version):
    target = Commands.parse(proxy.rules())
    target.start(version)
    (earlier,) = proxy.running()["one"]
    target.start(version)
    assert len(proxy.running()["one"]) == 1 and until(lambda: not is_alive(earlier))


def test_a_stranger_on_the_port_is_neither_taken_for_the_new_version_nor_stopped(platform, proxy, repo):
    proxy.refuse("GET /health", Answer(200))
    rules = proxy.rules(ports=[int(proxy.url.rpartition(":")[2]), free_port()], stop_command='touch "$STATE/stopped"')
    run = platform.decide(platform.build(repo, platform.model(FIX), deploy=rules))
    assert (run.reason, list(proxy.state.iterdir())) == ("deploy_failed", [])
    assert "Something else answers" in run.detail


def test_a_failure_to_take_a_version_back_can_be_resumed(platform, proxy, repo):
    rules = proxy.rules(start_command="exit 1", stop_command='test -e "$STATE/mended"')
    run = platform.decide(platform.build(repo, platform.model(FIX), deploy=rules))
    assert (run.reason, delivered(run)[-1]) == ("rollback_failed", "deploy intended")
    (proxy.state / "mended").touch()
    run = platform.settle(resume(platform.admin, run.id))
    assert (run.reason, delivered(run)[-1]) == ("deploy_failed", "deploy failed")


def test_an_approval_that_comes_late_never_puts_an_older_commit_over_a_newer(platform, proxy, tmp_path):
    repo = Repo(tmp_path / "shop", SHOP | {"test_words.py": TEST_GREETING})
    project = platform.project(repo, platform.model(GREETING, FIX), deploy=proxy.rules())
    older = platform.settle(platform.submit(project, "Add words.py", target_tests=["test_words.py"]))
    platform.decide(platform.settle(platform.submit(project)))
    assert "deployed already" in platform.decide(older).detail
    assert proxy.get().text == RIGHT


def test_an_approval_from_before_a_rollback_does_not_bring_the_change_back(platform, proxy, shop):
    _, repair = shop(proxy.rules(), whole("more.py", "MORE = 1\n") + whole("test_more.py", TEST_MORE))
    platform.decide(repair)
    later = platform.settle(platform.submit(repair.project, "Add more.py"))
    before = platform.pending(later)
    call_command("rollback", repair.id)
    assert (platform.decide(later).state, proxy.get().text) == ("waiting", WRONG)
    shown = [Artifact.objects.get(pk=each.details["diff"]).text for each in (before, platform.pending(later))]
    assert ["calc.py" in diff for diff in shown] == [False, True]


def test_commands_get_only_the_named_variables_and_never_leak_them(proxy, version, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for the app")
    monkeypatch.setenv("DEPLOY_KEY", "open sesame")
    target = Commands.parse(
        proxy.rules(start_command='echo "[$OPENAI_API_KEY][$DEPLOY_KEY]"; exit 3', pass_env=["DEPLOY_KEY"])
    )
    with pytest.raises(DeployError, match=r"status 3\. \[\]\[\*{11}\]"):
        target.start(version)
    Commands.parse(proxy.rules(stop_command='echo "stopped with $DEPLOY_KEY"', pass_env=["DEPLOY_KEY"])).stop(version)
    assert version.folder.with_suffix(".log").read_text() == "[][***********]\nstopped with ***********\n"


def test_what_a_server_prints_after_the_log_was_masked_is_not_reported(proxy, version, monkeypatch):
    overwrite = shell._overwrite

    def then_print(log, secrets):
        overwrite(log, secrets)
        with version.folder.with_suffix(".log").open("ab") as server:
            server.write(b"serving with hunter-two")

    monkeypatch.setattr(shell, "_overwrite", then_print)
    monkeypatch.setenv("DEPLOY_KEY", "hunter-two")
    with pytest.raises(DeployError, match=r"status 3\. unwell$"):
        Commands.parse(proxy.rules(start_command="echo unwell; exit 3", pass_env=["DEPLOY_KEY"])).start(version)


def test_a_start_command_that_stays_in_the_foreground_is_explained(proxy, version):
    with pytest.raises(DeployError, match="left in the background"):
        Commands.parse(proxy.rules(start_command=f"{sys.executable} server.py", command_seconds=0.2)).start(version)


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ({"deploy": {"target": "heroku"}}, "'commands', 'fly'"),
        ({"deploy": {"target": "fly", "app": "shop", "image": "shop:latest"}}, "must hold {commit}"),
        ({"github": {"issue_label": "auto"}}, "needs issue_users"),
        ({"github": {"token": "x"}}, "github.token: unknown key"),
        ({"tag": {"prefix": "a b"}}, "tag.prefix"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(policy, said):
    with pytest.raises(Invalid, match=said):
        Policy.parse(policy)
