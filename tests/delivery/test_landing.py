import os
import subprocess

import pytest

from runs.delivery.repository import Blocked, Moved, Repository, RepositoryError
from sandbox.git.tree import EXECUTABLE, LINK, Change
from tests.support.repos import BROKEN, FIXED, Repo

FIX = {"calc.py": FIXED}


def on_disk(path):
    files = (file for file in path.rglob("*") if file.is_file() and ".git" not in file.parts)
    return {str(file.relative_to(path)): file.read_bytes() for file in files}


def test_a_clean_checkout_gets_the_files_and_stays_clean(repo, propose):
    repository, commit, base = propose(repo.path, FIX | {"a/b/new é.py": "x\n", "test_calc.py": None})
    repository.land("main", commit, base)
    assert repo.tip() == commit
    assert on_disk(repo.path) == {"calc.py": FIXED.encode(), "a/b/new é.py": b"x\n"}
    assert repo.git("status", "--porcelain", "--ignored") == ""
    repo.git("fsck", "--strict")


def test_work_on_other_files_stays_staged_and_unstaged_as_it_was(repo, propose):
    repository, commit, base = propose(repo.path, FIX)
    repo.write({"staged.txt": "one\n"})
    repo.git("add", "staged.txt")
    repo.write({"staged.txt": "two\n", "test_calc.py": "mine\n", "notes": "mine\n"})
    before = repo.git("status", "--porcelain")
    repository.land("main", commit, base)
    assert repo.git("status", "--porcelain") == before
    assert (repo.read("staged.txt", ":0"), repo.tip()) == ("one\n", commit)


def edited(repo):
    repo.write({"calc.py": "mine\n"})
    return "calc.py"


def only_staged(repo):
    repo.write({"calc.py": "mine\n"})
    repo.git("add", "calc.py")
    repo.write({"calc.py": BROKEN})
    return "calc.py"


def deleted(repo):
    (repo.path / "calc.py").unlink()
    return "calc.py"


def assumed_unchanged(repo):
    repo.git("update-index", "--assume-unchanged", "calc.py")
    return edited(repo)


def ignored(repo):
    repo.write({".git/info/exclude": "pkg\n", "pkg/new.py": "mine\n"})
    return "pkg/new.py"


def file_for_folder(repo):
    repo.write({"pkg": "mine\n"})
    return "pkg"


def folder_for_file(repo):
    repo.write({"pkg/new.py/inner": "mine\n"})
    return "pkg/new.py/inner"


def link_for_folder(repo):
    (repo.path.parent / "elsewhere").mkdir()
    (repo.path / "pkg").symlink_to("../elsewhere")
    return "pkg"


@pytest.mark.parametrize(
    "arrange",
    [edited, only_staged, deleted, assumed_unchanged, ignored, file_for_folder, folder_for_file, link_for_folder],
)
def test_work_in_the_way_is_named_and_nothing_changes(repo, propose, arrange):
    repository, commit, base = propose(repo.path, FIX | {"pkg/new.py": "x\n", "a.py": "x\n"})
    name = arrange(repo)
    before = on_disk(repo.path), repo.git("ls-files", "-s")
    with pytest.raises(Blocked, match=f"in the way: {name}\\. Commit"):
        repository.land("main", commit, base)
    assert (on_disk(repo.path), repo.git("ls-files", "-s")) == before
    assert repo.tip() == base
    assert not list(repo.path.glob(".git/**/*.lock"))


def test_files_and_folders_change_places(tmp_path, propose):
    repo = Repo(tmp_path / "r", {"a": "file\n", "b/inner/deep": "deep\n"})
    repository, commit, base = propose(repo.path, {"a": None, "a/x": "x\n", "b/inner/deep": None, "b": "file\n"})
    repository.land("main", commit, base)
    assert on_disk(repo.path) == {"a/x": b"x\n", "b": b"file\n"}
    assert repo.git("status", "--porcelain") == ""


def test_modes_and_links_land_and_private_files_stay_private(repo, mirror):
    repository = Repository(str(repo.path), mirror)
    base = repository.fetch("main")
    (repo.path / "calc.py").chmod(0o600)
    patch = [Change("calc.py", b"", b"x"), Change("run", None, b"#!", EXECUTABLE), Change("l", None, b"./run", LINK)]
    repository.land("main", mirror.commit(mirror.tree(base).with_changes(patch), base, "m"), base)
    assert (repo.path / "calc.py").stat().st_mode & 0o777 == 0o600
    assert os.access(repo.path / "l", os.X_OK)
    assert repo.git("status", "--porcelain") == ""


def test_a_checkout_with_converted_line_ends_keeps_them(repo, propose):
    repo.git("config", "core.autocrlf", "true")
    (repo.path / "calc.py").unlink()
    repo.git("checkout", "calc.py")
    repository, commit, base = propose(repo.path, FIX)
    repository.land("main", commit, base)
    assert on_disk(repo.path)["calc.py"] == FIXED.replace("\n", "\r\n").encode()
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_is_no_obstacle(repo, propose, index):
    repo.commit({"far/away.py": "old\n", "far/other.py": "same\n", "farther/x": "x\n"})
    repo.git("sparse-checkout", "set", index, "near")
    repository, commit, base = propose(repo.path, FIX | {"far/away.py": "new\n"})
    repository.land("main", commit, base)
    assert (repo.tip(), repo.git("status", "--porcelain")) == (commit, "")


def test_landing_twice_or_after_further_commits_changes_nothing(repo, propose):
    repository, commit, base = propose(repo.path, FIX)
    repository.land("main", commit, base)
    repository.land("main", commit, base)
    later = repo.commit({"calc.py": "later\n"})
    repository.land("main", commit, base)
    assert (repo.tip(), on_disk(repo.path)["calc.py"]) == (later, b"later\n")


def test_a_branch_that_moved_is_left_alone(repo, propose):
    repository, commit, base = propose(repo.path, FIX)
    theirs = repo.commit({"other": "x"})
    with pytest.raises(Moved):
        repository.land("main", commit, base)
    assert (repo.tip(), repo.git("status", "--porcelain")) == (theirs, "")


def test_a_commit_that_would_drop_history_is_refused(repo, propose):
    repository, commit, _ = propose(repo.path, FIX)
    repo.commit({"other": "x"})
    with pytest.raises(ValueError, match="does not descend"):
        repository.land("main", commit, repository.fetch("main"))


@pytest.mark.parametrize("leave", [("switch", "-qc", "side"), ("switch", "-q", "--detach")])
def test_a_checkout_that_is_elsewhere_keeps_its_files(repo, propose, leave):
    repository, commit, base = propose(repo.path, FIX)
    repo.git(*leave)
    repository.land("main", commit, base)
    assert (repo.tip(), repo.tip("HEAD"), on_disk(repo.path)["calc.py"]) == (commit, base, BROKEN.encode())


@pytest.mark.parametrize("given", ["calc", "linked"])
def test_the_linked_worktree_that_has_the_branch_is_updated(repo, propose, tmp_path, given):
    repo.git("switch", "-qc", "side")
    repo.git("worktree", "add", "-q", "../linked", "main")
    repository, commit, base = propose(tmp_path / given, FIX)
    repository.land("main", commit, base)
    assert on_disk(tmp_path / "linked")["calc.py"] == FIXED.encode()
    assert on_disk(repo.path)["calc.py"] == BROKEN.encode()
    assert repo.git("-C", "../linked", "status", "--porcelain") == ""


@pytest.mark.parametrize("options", [["--bare"], ["--depth=1"], ["--separate-git-dir=../apart"]])
def test_other_kinds_of_clone_take_commits_and_branches(repo, propose, tmp_path, options):
    repo.commit({"second": "x"})
    repo.git("clone", "-q", *options, f"file://{repo.path}", "../clone")
    repository, commit, base = propose(tmp_path / "clone", FIX)
    repository.publish("autoplatform/run-1", commit, ())
    repository.land("main", commit, base)
    assert repo.git("-C", "../clone", "rev-parse", "main", "autoplatform/run-1").split() == [commit, commit]
    repo.git("-C", "../clone", "fsck")
    if options != ["--bare"]:
        assert repo.git("-C", "../clone", "status", "--porcelain") == ""


@pytest.mark.parametrize("operation", ["rebase", "merge", "cherry-pick"])
def test_an_unfinished_operation_blocks_until_it_is_over(repo, propose, operation):
    repo.git("switch", "-qc", "side")
    repo.commit({"clash": "side"})
    repo.git("switch", "-q", "main")
    repo.commit({"clash": "main"})
    repository, commit, base = propose(repo.path, FIX)
    with pytest.raises(subprocess.CalledProcessError):
        repo.git(operation, "side")
    with pytest.raises(Blocked, match=operation):
        repository.land("main", commit, base)
    repo.git(operation, "--abort")
    repository.land("main", commit, base)
    assert repo.tip() == commit


@pytest.mark.parametrize("lock", ["index.lock", "refs/heads/main.lock"])
def test_a_lock_of_the_persons_own_git_is_respected(repo, propose, monkeypatch, lock):
    monkeypatch.setattr("runs.delivery.git.checkout.LOCK_SECONDS", 0)
    repository, commit, base = propose(repo.path, FIX)
    (repo.path / ".git" / lock).touch()
    for _ in range(2):
        with pytest.raises(Blocked, match="Another git command"):
            repository.land("main", commit, base)
    assert (repo.path / ".git" / lock).exists()


def test_no_hook_monitor_or_filter_of_the_checkout_runs(repo, propose, mirror, tmp_path):
    script = f"#!/bin/sh\necho $0 $@ >> {tmp_path}/ran\ncat\n"
    hooks = ["reference-transaction", "post-merge", "post-checkout", "post-index-change", "tool"]
    repo.commit({f"hooks/{name}": script for name in hooks} | {".gitattributes": "*.py filter=tool\n"})
    for name in hooks:
        (repo.path / "hooks" / name).chmod(0o755)
    os.utime(repo.path / "test_calc.py", (2**31 - 1, 2**31 - 1))  # younger than the index, so git would read it again
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Make them executable")
    repo.git("config", "filter.tool.clean", "hooks/tool")
    repo.git("config", "filter.tool.smudge", "hooks/tool")
    repo.git("config", "core.fsmonitor", "hooks/tool")
    repo.git("config", "core.hooksPath", "hooks")
    repository, commit, base = propose(repo.path, FIX)
    repository.publish("autoplatform/run-1", commit, ())
    repository.land("main", commit, base)
    repo.write({"new.py": "x", "new.txt": "x"})
    assert repository.with_uncommitted(mirror.tree(commit)).read("new.txt") == b"x"
    assert not (tmp_path / "ran").exists(), (tmp_path / "ran").read_text()


def test_an_own_branch_is_created_and_moved_but_never_over_a_persons_commit(repo, propose):
    repository, first, _ = propose(repo.path, {"calc.py": "first\n"})
    _, second, _ = propose(repo.path, FIX)
    repository.publish("autoplatform/run-1", first, ())
    repository.publish("autoplatform/run-1", first, ())
    repo.git("switch", "-q", "autoplatform/run-1")
    repository.publish("autoplatform/run-1", second, [first])
    assert (on_disk(repo.path)["calc.py"], repo.git("status", "--porcelain")) == (FIXED.encode(), "")
    repo.commit({"mine": "x"})
    with pytest.raises(Moved):
        repository.publish("autoplatform/run-1", first, [first, second])


def test_a_branch_whose_name_is_taken_by_a_folder_is_explained(repo, propose):
    repo.git("branch", "autoplatform")
    repository, commit, _ = propose(repo.path, FIX)
    with pytest.raises(RepositoryError, match="refs/heads/autoplatform' exists"):
        repository.publish("autoplatform/run-1", commit, ())
