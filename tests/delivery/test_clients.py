import time

import pytest

from autoplatform.doctor import examine
from runs.delivery.github.checks import checks_of
from runs.delivery.github.client import GitHub, address
from runs.delivery.rules import TagRules
from sandbox.fly.client import App
from sandbox.services import ServiceError, Unavailable
from tests.delivery.support import on_github
from tests.support.github import check_run
from tests.support.standin import Answer


@pytest.fixture
def api(github):
    return GitHub(github.address, "GIT_TOKEN")


@pytest.mark.parametrize(
    ("repo", "url"),
    [
        ("https://github.com/acme/my.calc", "https://api.github.com"),
        ("https://www.GitHub.com/acme/my.calc.git/", "https://api.github.com"),
        ("git@github.com:acme/my.calc.git", "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/acme/my.calc.git", "https://api.github.com"),
        ("https://acme.ghe.com/acme/my.calc.git", "https://api.acme.ghe.com"),
        ("https://git.example:8443/acme/my.calc.git", "https://git.example:8443/api/v3"),
        ("ssh://git@git.example:2222/acme/my.calc", "https://git.example/api/v3"),
    ],
)
def test_the_api_follows_from_the_repositorys_address(repo, url):
    assert address(repo) == (url, "acme/my.calc")


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (403, {"Retry-After": 120, "X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 2**31}, 120),
        (429, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 2**32}, 2**32 - time.time()),
        (403, {"X-RateLimit-Remaining": 5}, 60),
    ],
    ids=["retry-after", "reset", "neither"],
)
def test_a_rate_limit_is_obeyed_without_calling_again(github, api, status, headers, wait):
    github.refuse("GET", Answer(status, {"message": "You have exceeded a secondary rate limit"}, headers))
    with pytest.raises(Unavailable) as trouble:
        api.describe()
    assert (trouble.value.wait, len(github.calls)) == (pytest.approx(wait, rel=1e-4), 1)


def test_a_lost_answer_makes_no_second_pull_request(github, api):
    github.git("branch", "work")
    github.lose("POST .*/pulls")
    github.refuse("GET", Answer(502, b"<html>"), times=2)
    assert api.propose("work", "main", "Title", "Body", draft=False).number == 1
    github.refuse("GET .*/pulls", Answer(200, []))  # the list lags behind
    assert api.propose("work", "main", "Title", "Newer", draft=False).number == 1
    assert [pull["body"] for pull in github.pulls] == ["Newer"]


def test_checks_are_read_from_every_page_and_our_own_status_is_none_of_them(github, api, repo):
    github.checks = lambda commit: [
        check_run(str(n), each) for n, each in enumerate(["skipped", "stale", None, "timed_out"])
    ]
    github.statuses += [
        {"commit": repo.start, "context": name, "state": "error"} for name in ("Autoplatform", "a", "b")
    ]
    states = {check.name: check.state for check in checks_of(api, repo.start)}
    assert states == {"a": "failed", "b": "failed", "0": "passed", "1": "stalled", "2": "pending", "3": "failed"}


def test_the_token_goes_to_no_other_host_and_into_no_message(github, api):
    elsewhere = github.url.replace("127.0.0.1", "localhost")
    github.refuse("GET", Answer(200, [], {"Link": f'<{elsewhere}/next>; rel="next"'}))
    with pytest.raises(ServiceError, match="another host"):
        list(api.pages("/pulls"))
    github.refuse("GET", Answer(401, {"message": f"Bad credentials {github.token}"}))
    with pytest.raises(ServiceError, match=r"Bad credentials \*\*\*\. Check that GIT_TOKEN"):
        api.describe()
    with pytest.raises(ServiceError, match="plain HTTP"):
        GitHub("http://git.example/acme/calc", "GIT_TOKEN")


@pytest.mark.parametrize(
    ("token", "header"),
    [("fm1a_x,old,fm2_y", "FlyV1 fm1a_x,fm2_y"), ("FlyV1 fm2_y\n", "FlyV1 fm2_y"), ("fo1_x", "Bearer fo1_x")],
)
def test_each_kind_of_fly_token_gets_its_scheme(fly, monkeypatch, token, header):
    monkeypatch.setenv("FLY_API_TOKEN", token)
    with pytest.raises(ServiceError):
        App("any").describe()
    assert fly.calls[0].headers["Authorization"] == header


def test_the_next_tag_follows_the_highest_plain_version():
    tags = ["v1.9.9", "v1.10.2", "v2.0.0-rc1", "lib/v3.0.0", "v4"]
    assert [TagRules(bump=bump).following(tags) for bump in ("patch", "minor", "major")] == [
        "v1.10.3",
        "v1.11.0",
        "v2.0.0",
    ]
    assert (TagRules(prefix="lib/v").following(tags), TagRules(prefix="").following(tags)) == ("lib/v3.0.1", "0.0.1")


def test_doctor_checks_the_services_without_changing_anything(platform, github, fly):
    deploy = {"target": "fly", "app": "absent", "image": "shop:{commit}"}
    on_github(platform, github, platform.model("unused"), deploy=deploy)
    found = {finding.subject: finding for finding in examine()}
    assert [found[name].status for name in ("remote calc", "github calc", "fly", "fly calc")] == [
        "ok",
        "ok",
        "ok",
        "FAILED",
    ]
    assert "Check the app's name" in found["fly calc"].text
    assert github.count("^(?!GET|.*upload-pack)") == fly.count("^(?!GET)") == 0
