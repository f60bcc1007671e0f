from contextlib import closing

import pytest

from runs.management.reports import outcome_lines
from tests.delivery.support import on_github
from tests.support.github import GitHub
from tests.support.repos import FIX


@pytest.mark.parametrize(("merge", "suggested"), [("never", True), ("auto", False)])
def test_merging_is_suggested_only_while_a_pull_request_is_open(
    platform, repo, tmp_path, monkeypatch, merge, suggested
):
    monkeypatch.setenv("GIT_TOKEN", GitHub.token)
    with closing(GitHub(tmp_path / "github")) as github:
        github.address = github.host(repo)
        run = platform.settle(platform.submit(on_github(platform, github, platform.model(FIX), merge=merge)))
    assert (run.state, "git merge" in "\n".join(outcome_lines(run))) == ("succeeded", suggested)
