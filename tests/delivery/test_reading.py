import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runs.delivery.git.location import branch_ref
from runs.delivery.repository import DETACHED, Repository, RepositoryError, default_branch, locate
from sandbox.git.tree import EXECUTABLE
from tests.support.repos import FIX, FIXED, Repo


def test_any_way_of_naming_a_folder_gives_its_root(repo, tmp_path):
    repo.write({"deep/er/x": "x"})
    repo.git("clone", "-q", "--bare", ".", "../bare.git")
    (tmp_path / "link").symlink_to(repo.path / "deep")
    for given_as in (
        repo.path / "deep/er",
        repo.path / ".git",
        tmp_path / "link",
        f"file://{repo.path}",
        f" {repo.path}/\n",
    ):
        assert locate(str(given_as)) == str(repo.path)
    assert locate(str(tmp_path / "bare.git/refs")) == str(tmp_path / "bare.git")


@pytest.mark.parametrize(
    "url", ["https://host.invalid/a/b.git", "git@host.invalid:a/b.git", "ssh://git@host.invalid:22/b"]
)
def test_an_address_is_kept_as_given(url):
    assert locate(url) == url


@pytest.mark.parametrize(
    ("location", "said"),
    [
        ("", "Give the repository"),
        ("--upload-pack=x", "Give the repository"),
        ("ext::true", "not supported"),
        ("ssh://-option/a", "no valid host"),
        ("https://host.invalid:port/a", "no valid host"),
        ("https://me:hunter2@host.invalid/a", "holds credentials"),
        ("https://hunter2@host.invalid/a", "holds credentials"),
        ("me:hunter2@host.invalid/a", "holds credentials"),
        ("{tmp}/absent", "not a folder"),
        ("{tmp}", "not a git repository"),
    ],
)
def test_a_bad_location_is_refused_without_echoing_a_secret(location, said, tmp_path):
    with pytest.raises(RepositoryError, match=said) as error:
        locate(location.format(tmp=tmp_path))
    assert "hunter2" not in str(error.value)


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*"a/.@{*é ~\\", ".lock"]), max_size=5).map("".join))
def test_a_branch_name_that_git_refuses_is_refused(name):
    valid = subprocess.run(["git", "check-ref-format", f"refs/heads/{name}"]).returncode == 0 and name != "@"
    try:
        assert branch_ref(name) and valid
    except RepositoryError:
        assert not valid


def test_the_default_branch_follows_the_checkout(repo, mirror):
    repo.git("switch", "-qc", "work")
    repo.git("tag", "work")
    assert default_branch(str(repo.path)) == "work"
    repo.git("switch", "-q", "--detach")
    assert default_branch(str(repo.path)) == "main"
    repo.commit({"more": "x"})
    assert default_branch(str(repo.path)) == DETACHED
    repository = Repository(str(repo.path), mirror)
    tip = repository.fetch(DETACHED)
    assert tip == repo.tip("HEAD")
    with pytest.raises(RepositoryError, match="on no branch"):
        repository.land(DETACHED, tip, tip)


def test_a_run_in_a_detached_checkout_leaves_its_branch(platform, repo):
    repo.git("switch", "-q", "--detach")
    repo.commit({"more": "x"})
    run = platform.build(repo, platform.model(FIX), merge="never")
    assert (repo.read("calc.py", run.branch), repo.tip(f"{run.branch}^")) == (FIXED, repo.tip("HEAD"))


def test_a_bare_repository_whose_head_names_nothing_gives_the_branch_it_has(repo, tmp_path):
    repo.git("init", "-q", "--bare", "-b", "trunk", "../bare.git")
    with pytest.raises(RepositoryError, match="no commit yet"):
        default_branch(str(tmp_path / "bare.git"))
    repo.git("push", "-q", "../bare.git", "main", "main:alpha")
    assert default_branch(str(tmp_path / "bare.git")) == "main"


def test_an_unborn_or_unknown_branch_is_explained(repo, mirror):
    repo.git("switch", "-q", "--orphan", "fresh")
    with pytest.raises(RepositoryError, match=r"named fresh\. Use one of: main"):
        default_branch(str(repo.path))
    with pytest.raises(RepositoryError, match=r"named mian\. Use one of: main"):
        Repository(str(repo.path), mirror).fetch("mian")


def test_a_project_that_lost_its_git_folder_never_falls_back_to_the_repository_above(repo, mirror):
    (repo.path / "inner").mkdir()
    with pytest.raises(RepositoryError, match="not a git repository"):
        Repository(str(repo.path / "inner"), mirror).fetch("main")


def test_a_fetch_with_nothing_new_is_one_process(repo, mirror, tmp_path, monkeypatch):
    Repository(str(repo.path), mirror).fetch("main")
    mirror.tree(repo.start)
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "commands"))
    assert Repository(str(repo.path), mirror).fetch("main") == repo.start
    assert len((tmp_path / "commands").read_text().splitlines()) == 1


def test_uncommitted_files_are_named_and_taken_in_without_touching_the_checkout(repo, mirror):
    repository = Repository(str(repo.path), mirror)
    base = mirror.tree(repository.fetch("main"))
    repo.write({".git/info/exclude": ".env\n", ".env": "secret", "calc.py": "mine", "new/é x.sh": "#!"})
    (repo.path / "new/é x.sh").chmod(0o755)
    repo.git("mv", "test_calc.py", "moved.py")
    Repo(repo.path / "nested", {"x": "x"})
    before = {file: file.read_bytes() for file in (repo.path / ".git").rglob("*") if file.is_file()}
    assert repository.uncommitted() == ["calc.py", "moved.py", "new/é x.sh", "test_calc.py"]
    tree = repository.with_uncommitted(base)
    assert sorted(tree.entries) == ["calc.py", "moved.py", "new/é x.sh"]
    assert (tree.read("calc.py"), tree.entries["new/é x.sh"].mode) == (b"mine", EXECUTABLE)
    assert {file: file.read_bytes() for file in (repo.path / ".git").rglob("*") if file.is_file()} == before


def link_submodule(repo, url, commit):
    repo.write({".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {url}\n'})
    repo.git("add", ".gitmodules")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},lib")
    repo.git("commit", "-qm", "Add a submodule")


def submodule_of(mirror, location, token_env=""):
    tree = mirror.tree(Repository(str(location), mirror, token_env).fetch("main"))
    return tree.submodule(tree.entries["lib"])


def test_the_submodules_of_a_checkout_come_along_at_any_depth(repo, mirror, tmp_path):
    inner, lib = Repo(tmp_path / "inner", {"deep.py": "deep"}), Repo(tmp_path / "lib", {"lib.py": "lib"})
    for parent, child in ((lib, inner), (repo, lib)):
        parent.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(child.path))
        parent.commit({})
    assert submodule_of(mirror, repo.path).read("lib.py") == b"lib"
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "update", "--init", "--recursive")
    found = submodule_of(mirror, repo.path)
    assert found.submodule(found.entries["inner"]).read("deep.py") == b"deep"


def test_a_relative_submodule_of_a_remote_comes_from_the_same_host(repo, mirror, git_server, tmp_path):
    lib = Repo(tmp_path / "lib", {"lib.py": "lib"})
    git_server.host(lib, "acme/lib")
    link_submodule(repo, "../lib.git", lib.start)
    assert submodule_of(mirror, git_server.host(repo), "GIT_TOKEN").read("lib.py") == b"lib"


@pytest.mark.parametrize("url", ["{}", "file://{}", "../private"])
def test_a_submodule_address_cannot_name_another_local_repository(repo, mirror, git_server, tmp_path, url):
    private = Repo(tmp_path / "private", {"secret": "x"})
    link_submodule(repo, url.format(private.path), private.start)
    repo.git("clone", "-q", "--bare", ".", "../bare.git")
    (repo.path / "lib").symlink_to(private.path)
    for location in (repo.path, tmp_path / "bare.git", git_server.host(repo)):
        assert submodule_of(mirror, location, "GIT_TOKEN") is None
