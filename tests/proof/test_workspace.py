import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sandbox.git.tree import EXECUTABLE, LINK, SUBMODULE, Change, Entry
from sandbox.workspace import add_links, apply_difference, checkout, clean_workspaces, lease_workspace, scratch_of

FILES = {"a/x/one.py": "A", "b/x/one.py": "B", "top.py": "top"}


def contents(folder):
    return {path.relative_to(folder): seen(path) for path in folder.rglob("*")}


def seen(path):
    return path.lstat().st_mode, path.read_bytes() if path.is_file() else None


def test_modes_links_submodules_and_any_name_are_written(mirror, make_tree, tmp_path):
    inner = mirror.commit(make_tree({"lib.py": "inner"}), None, "inner")
    odd = os.fsdecode(b"caf\xe9 \n*.txt")
    tree = (
        make_tree({odd: "odd"})
        .with_changes([Change("run.sh", None, b"true", EXECUTABLE), Change("alias", None, b"run.sh", LINK)])
        .with_entries({"vendor": Entry(SUBMODULE, inner), "unfetched": Entry(SUBMODULE, "1" * 40)})
    )
    checkout(tree, out := tmp_path / "out")
    assert (out / odd).read_text() == "odd" and (out / "vendor/lib.py").read_text() == "inner"
    assert os.access(out / "run.sh", os.X_OK) and str((out / "alias").readlink()) == "run.sh"
    assert list((out / "unfetched").iterdir()) == []


@pytest.mark.parametrize(
    "mischief",
    [
        "cp -p top.py ../was; printf pot > top.py; touch -r ../was top.py",
        "mkdir __pycache__ a/x/__pycache__; touch __pycache__/top.pyc",
        "mv a c; mv b a; mv c b",
        "rm -r a; ln -s ../../../outside a",
        "rm top.py; ln -s ../../../outside/kept top.py",
        "touch a/x/new; chmod 0 a/x a",
        "chmod +x top.py; chmod 500 .",
        "rm top.py; mkfifo top.py; rm -r b/x; touch b/x",
    ],
)
def test_what_a_run_did_is_undone_before_reuse(make_tree, tmp_path, mischief):
    tree, outside = make_tree(FILES), tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("mine")
    with lease_workspace(tmp_path / "pool", tree) as first:
        clean = contents(first)
        (scratch_of(first) / "note").touch()
        subprocess.run(["sh", "-ec", mischief], cwd=first, check=True)
    with lease_workspace(tmp_path / "pool", tree) as second:
        assert (second, contents(second), list(scratch_of(second).iterdir())) == (first, clean, [])
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("kept", "mine")]


def test_files_that_do_not_differ_are_left_alone(make_tree, tmp_path):
    tree = make_tree(FILES)
    # Files as new as the record itself are written once more, to be safe.
    for _ in range(3):
        with lease_workspace(tmp_path / "pool", tree) as folder:
            written = (folder / "a/x/one.py").stat().st_ctime_ns
            subprocess.run(["sleep", "0.02"], check=True)
        (folder.parent / "state").touch()
    with lease_workspace(tmp_path / "pool", tree.with_files({"top.py": b"new"})) as folder:
        assert (folder / "a/x/one.py").stat().st_ctime_ns == written
        assert (folder / "top.py").read_text() == "new"


paths = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
trees = st.dictionaries(paths, st.sampled_from(["1", "2"]), max_size=5).map(
    lambda files: {path: text for path, text in files.items() if not any(p.startswith(path + "/") for p in files)}
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(trees, trees, trees)
def test_any_sequence_of_trees_gives_what_a_checkout_gives(make_tree, tmp_path_factory, one, two, three):
    folder = tmp_path_factory.mktemp("sequence")
    with lease_workspace(folder / "pool", make_tree(one)) as workspace:
        apply_difference(workspace, make_tree(one), make_tree(two))
        checkout(make_tree(two), folder / "two")
        assert contents(workspace) == contents(folder / "two")
    with lease_workspace(folder / "pool", make_tree(three)) as workspace:
        checkout(make_tree(three), folder / "three")
        assert contents(workspace) == contents(folder / "three")


def test_a_slot_held_by_another_process_is_neither_shared_nor_cleaned(make_tree, tmp_path):
    tree, pool = make_tree(FILES), tmp_path / "pool"
    with lease_workspace(pool, tree) as first:
        pass
    hold = "import fcntl, sys; f = open(sys.argv[1]); fcntl.flock(f, fcntl.LOCK_EX); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold, pool / "0.lock"], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with lease_workspace(pool, tree) as second:
            assert second != first
        clean_workspaces(pool, older_than=0)
        assert first.exists() and not second.exists()
        holder.kill()
    with lease_workspace(pool, tree) as third:
        assert third == first


def test_links_of_the_environment_yield_to_the_tree_and_never_pass_through_a_link(make_tree, tmp_path):
    (tmp_path / "outside").mkdir()
    tree = make_tree(FILES).with_changes([Change("out", None, bytes(tmp_path / "outside"), LINK)])
    with lease_workspace(tmp_path / "pool", tree) as folder:
        add_links(folder, dict.fromkeys(["node_modules/left", "top.py", "out/planted"], tmp_path))
        assert (folder / "node_modules/left").readlink() == tmp_path
        assert (folder / "top.py").read_text() == "top"
    assert list((tmp_path / "outside").iterdir()) == []
