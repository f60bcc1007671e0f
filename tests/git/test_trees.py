"""Trees are read and written without git's commands, so each result is compared with what git itself gives."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sandbox.git.mirror import Conflict, Mirror
from sandbox.git.tree import EXECUTABLE, FILE, LINK, SUBMODULE, Change, Entry, Match

# Neighbours in git's order ("a.b" < "a/" < "a0"), and names that need quoting or are not UTF-8.
NAMES = ["a", "a.b", "a0", "a-", "A", "é", "with space", "new\nline", 'q"\\', "-x", ":(top)", "*", os.fsdecode(b"\xff")]
TEXTS = [b"", b"\0\xff", b"1\n2\n3\n4\n5\n", b"one\n2\n3\n4\n5\n", b"1\n2\n3\n4\nfive\n"]
shared = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)


def layouts(names=NAMES):
    file = st.tuples(st.sampled_from([FILE, FILE, EXECUTABLE, LINK]), st.sampled_from(TEXTS))
    folder = lambda inner: st.dictionaries(st.sampled_from(names), inner, max_size=4)  # noqa: E731
    return folder(st.recursive(file, folder, max_leaves=6)).map(lambda nested: dict(flat(nested)))


def flat(nested, prefix=""):
    for name, child in nested.items():
        yield from flat(child, f"{prefix}{name}/") if isinstance(child, dict) else [(prefix + name, child)]


def build(mirror, layout):
    return mirror.empty_tree().with_changes(Change(path, None, text, mode) for path, (mode, text) in layout.items())


@shared
@given(layouts())
def test_a_tree_has_the_id_that_git_gives_it(mirror, layout):
    tree = build(mirror, layout)
    (mirror.path / "index").unlink(missing_ok=True)
    rows = "".join(f"{mode} {mirror.objects.write('blob', text)}\t{path}\0" for path, (mode, text) in layout.items())
    mirror.objects.git("update-index", "-z", "--index-info", stdin=os.fsencode(rows))
    assert tree.id == mirror.objects.git("write-tree").decode().strip()
    assert {path: (entry.mode, tree.read(path)) for path, entry in tree.entries.items()} == layout


@shared
@given(layouts(), layouts())
def test_differences_are_those_of_git_and_lead_from_one_tree_to_the_other(mirror, first, second):
    old, new = build(mirror, first), build(mirror, second)
    listed = os.fsdecode(mirror.objects.git("diff-tree", "-r", "-z", "--name-only", old.id, new.id)).split("\0")[:-1]
    patch = new.changes_since(old)
    assert sorted(change.path for change in patch) == sorted(listed)
    assert old.with_changes(patch) == old.with_changes(reversed(patch)) == new


@settings(shared, max_examples=100)
@given(*[layouts(["a", "b", "new\nline"])] * 3)
def test_replay_agrees_with_every_clean_merge_of_git(mirror, first, second, third):
    old, new, onto = (build(mirror, layout) for layout in (first, second, third))
    base = mirror.commit(old, None, "base")
    sides = [mirror.commit(side, base, "side") for side in (onto, new)]
    merged, *clashes = mirror.objects.git("merge-tree", "--write-tree", *sides, allowed=(0, 1)).split()
    try:
        replayed = mirror.replay(old, new, onto)
    except Conflict as conflict:
        assert clashes and conflict.paths
    else:
        assert replayed.id == merged.decode() or clashes
        assert not clashes or list(replayed.differences(onto)) == list(new.differences(old))


def test_replay_merges_within_a_file_follows_a_rename_and_names_conflicts(mirror, make_tree):
    old, new = make_tree({"a": TEXTS[2]}), make_tree({"a": TEXTS[3]})
    assert mirror.replay(old, new, make_tree({"b": TEXTS[4]})) == make_tree({"b": "one\n2\n3\n4\nfive\n"})
    with pytest.raises(Conflict) as conflict:
        mirror.replay(old, new, make_tree({"a": "uno\n2\n3\n4\n5\n"}))
    assert conflict.value.paths == ["a"]


@pytest.mark.parametrize(
    "path",
    [
        "",
        "/a",
        "a/",
        "a//b",
        "../a",
        "a/./b",
        ".git/x",
        "a/.GIT/x",
        "a\0",
        "GIT~1/x",
        ".git. /x",
        ".g\u200cit/x",
        ".git\\x",
    ],
)
def test_a_path_that_git_would_refuse_cannot_be_written(make_tree, path):
    with pytest.raises(ValueError, match="cannot be part of a path"):
        make_tree({path: "x"})


@pytest.mark.parametrize("files", [{"file/below": b"x"}, {"folder": b"x"}, {"new": b"x", "new/below": b"x"}])
def test_a_write_never_silently_drops_other_files(make_tree, files):
    with pytest.raises(ValueError, match="both a file and a folder"):
        make_tree({"file": "x", "folder/inner": "x"}).with_files(files)


def test_deleting_a_path_that_is_no_file_changes_nothing(make_tree):
    tree = make_tree({"file": "x", "folder/inner": "x"})
    assert tree.with_files({"folder": None, "file/below": None, "absent/x": None}) == tree


def test_grep_finds_lines_whatever_the_files_name(make_tree):
    tree = make_tree(dict.fromkeys(NAMES, "hay\n-needle\n") | {"binary": b"\0-needle"})
    assert sorted(tree.grep(["-needle"])) == sorted(Match(name, 2, "-needle") for name in NAMES)
    assert tree.grep(["ne+dle"], regex=True, paths=["a.b"]) == [Match("a.b", 2, "-needle")]
    assert tree.grep([]) == tree.grep([""]) == tree.grep(["nul\0"]) == []


def test_attributes_hide_nothing_from_a_diff_or_a_search(make_tree, monkeypatch, tmp_path):
    (tmp_path / "git").mkdir()
    (tmp_path / "git/attributes").write_text("* -diff\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    old = make_tree({".gitattributes": "* -diff\n", "é.py": "old\n"})
    new = old.with_files({"é.py": b"secret\n"})
    assert "+++ b/é.py\n@@ -1 +1 @@\n-old\n+secret\n" in new.diff_since(old)
    assert new.grep(["secret"])


def test_a_submodule_whose_commit_is_absent_has_no_files(make_tree):
    entry = Entry(SUBMODULE, "1" * 40)
    tree = make_tree({}).with_entries({"lib": entry})
    assert (tree.read("lib"), tree.submodule(entry), "lib" in tree) == (None, None, True)


def test_a_pack_carries_a_commit_to_another_mirror(mirror, repo, tmp_path):
    other = Mirror(tmp_path / "other.git")
    for each in (mirror, other):
        each.fetch(str(repo.path), repo.start)
    commit = mirror.commit(mirror.tree(repo.start).with_files({"new": b"\0"}), repo.start, "Été\0\n\nbody\n")
    assert not other.has(commit)
    for _ in range(2):
        other.unpack(mirror.pack(commit, repo.start))
    assert other.tree(commit).read("new") == b"\0"
    assert other.is_ancestor(repo.start, commit) and not other.is_ancestor(commit, repo.start)
    other.objects.git("fsck", "--strict", commit)
    other.close()


@pytest.mark.parametrize("left", ["shallow.lock", "refs/fetched/{}.lock"])
def test_a_lock_left_by_a_killed_fetch_is_cleared(mirror, repo, tmp_path, left):
    tip = repo.commit({"second": "x"})
    repo.git("clone", "-q", "--depth=1", f"file://{repo.path}", "../shallow")
    (mirror.path / "refs/fetched").mkdir()
    (mirror.path / left.format(tip)).touch()
    mirror.fetch(str(tmp_path / "shallow"), tip)
    assert mirror.tree(tip).read("second") == b"x"


def test_an_object_emptied_by_a_power_cut_is_written_again(mirror):
    id = mirror.objects.write("blob", b"content")
    file = mirror.path / "objects" / id[:2] / id[2:]
    file.unlink()
    file.touch()
    assert mirror.objects.read(mirror.objects.write("blob", b"content")) == b"content"


def test_threads_share_one_mirror(make_tree):
    def round_trip(number):
        return make_tree({"file": str(number) * 5000}).read("file") == str(number).encode() * 5000

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(round_trip, range(100)))


def test_a_mirror_ignores_the_git_settings_of_whatever_started_the_platform(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path))
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    mirror = Mirror(tmp_path / "m.git")
    assert mirror.empty_tree().with_files({"a": b"x"}).read("a") == b"x"
    mirror.close()
