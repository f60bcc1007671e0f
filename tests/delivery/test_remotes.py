import pytest

from runs.delivery.repository import Moved, Repository, RepositoryError, default_branch
from tests.support.repos import FIXED

FIX = {"calc.py": FIXED}


@pytest.fixture(params=["http", "ssh"])
def url(request, repo, git_server, tmp_path, monkeypatch):
    address = git_server.host(repo)
    if request.param == "http":
        return address
    # Stands in for the connection alone: git's own SSH transport and the far side's commands are real.
    (tmp_path / "connect").write_text('#!/bin/sh\nexec sh -c "$2"\n')
    (tmp_path / "connect").chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", str(tmp_path / "connect"))
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    return f"git@localhost:{git_server.root}/acme/calc.git"


def test_a_commit_lands_once_and_own_branches_move(url, git_server, propose):
    assert default_branch(url, "GIT_TOKEN") == "main"
    repository, first, base = propose(url, {"calc.py": "first"}, token_env="GIT_TOKEN")
    _, second, _ = propose(url, FIX, token_env="GIT_TOKEN")
    repository.publish("autoplatform/run-1", first, ())
    repository.publish("autoplatform/run-1", second, [first])
    for _ in range(2):
        repository.land("main", second, base)
    assert git_server.git("rev-parse", "main", "autoplatform/run-1").split() == [second, second]


def test_nothing_is_forced_over_someone_elses_work(url, repo, git_server, propose):
    repository, commit, base = propose(url, FIX, token_env="GIT_TOKEN")
    theirs = repo.commit({"other": "x"})
    repo.git("push", "-q", "origin", "main", "main:autoplatform/run-1")
    with pytest.raises(Moved):
        repository.land("main", commit, base)
    with pytest.raises(Moved):
        repository.publish("autoplatform/run-1", commit, [base])
    assert git_server.git("rev-parse", "main", "autoplatform/run-1").split() == [theirs, theirs]


def test_a_branch_that_was_rewound_does_not_get_its_dropped_commit_back(repo, git_server, propose):
    repo.commit({"dropped": "x"})
    repository, commit, base = propose(git_server.host(repo), FIX, token_env="GIT_TOKEN")
    git_server.git("update-ref", "refs/heads/main", repo.start)
    with pytest.raises(Moved):
        repository.land("main", commit, base)


def test_a_push_whose_answer_is_lost_counts_as_landed(repo, git_server, propose):
    repository, commit, base = propose(git_server.host(repo), FIX, token_env="GIT_TOKEN")
    git_server.lose("POST .*git-receive-pack")
    repository.land("main", commit, base)
    assert (git_server.git("rev-parse", "main"), git_server.faults) == (commit, [])


def test_the_servers_reason_for_refusing_is_passed_on(repo, git_server, propose):
    repository, commit, base = propose(git_server.host(repo), FIX, token_env="GIT_TOKEN")
    hook = git_server.root / "acme/calc.git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho main is protected\nexit 1\n")
    hook.chmod(0o755)
    with pytest.raises(RepositoryError, match="main is protected"):
        repository.land("main", commit, base)


def test_the_token_reaches_no_command_line_trace_or_file(repo, git_server, propose, tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file {tmp_path}/stored\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "commands"))
    repository, commit, base = propose(git_server.host(repo), FIX, token_env="GIT_TOKEN")
    repository.land("main", commit, base)
    assert "git push" in (tmp_path / "commands").read_text()
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and git_server.token.encode() in file.read_bytes()
    ]


@pytest.mark.parametrize(("token", "said"), [("", "GIT_TOKEN is not set"), ("wrong-token", "Authentication failed")])
def test_a_missing_or_wrong_token_is_one_sentence(repo, git_server, mirror, monkeypatch, token, said):
    monkeypatch.setenv("GIT_TOKEN", token)
    with pytest.raises(RepositoryError, match=said) as error:
        Repository(git_server.host(repo), mirror, "GIT_TOKEN").fetch("main")
    assert "\n" not in str(error.value) and "wrong-token" not in str(error.value)
