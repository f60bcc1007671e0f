import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from runs.coding.checks.refusals import Submission, refusals
from sandbox.git.tree import EXECUTABLE, LINK, SUBMODULE, Change, Entry

BASE = {"app/__init__.py": "", "app/views.py": "X = 1\n", "README.md": "Hello\n", "caf\xe9.txt": "1"}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("../beside.py", "leaves"),
        ("/tmp/x.py", "leaves"),
        ("C:\\x.py", "leaves"),
        ("app/../../x.py", "leaves"),
        ("app//x.py", "empty"),
        ("", "empty"),
        ("app\\x.py", "backslash"),
        (".git/config", "git's own"),
        ("app/.GIT/config", "git's own"),
        ("git~1/config", "git's own"),
        (".g\u200cit/config", "git's own"),
        ("app/\u200c", "cannot store"),
        ("nul", "Windows"),
        ("app/Aux.py", "Windows"),
        ("com1/x.py", "Windows"),
        ("nul.tar.gz", "Windows"),
        ("CONIN$", "Windows"),
        ("what?.py", "Windows"),
        ("x.py ", "Windows"),
        ("x\x1b[2J.py", "control"),
        ("x\n.py", "control"),
        ("x\u202e.py", "control"),
        ("x" * 256, "255"),
        ("readme.md", "one name"),
        ("App/new.py", "one name"),
        ("cafe\u0301.txt", "one name"),
        ("app", "is a folder"),
        ("README.md/x.py", "is a file"),
        ("app/app/models.py", "did you mean app/models.py"),
        ("new/new/models.py", "repeats"),
    ],
)
def test_an_unfit_path_is_refused_with_its_cause(refused, path, cause):
    assert cause in refused({path: "Y = 2\n"}, BASE)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"docs/\u65e5\u672c \u8a9e.md": "x", "-dash.txt": "x", ".gitignore": "x", "[id].tsx": "x", "null.py": ""}),
        ({"odd:name/aux.txt": "1"}, {"odd:name/aux.txt": "2", "odd:name/new.txt": "3"}),
        ({"Readme.md": "1"}, {"Readme.md": None, "README.md": "1"}),
        ({"Pkg/a.txt": "1"}, {"Pkg/a.txt": None, "pkg/a.txt": "1"}),
        ({"tool": "1"}, {"tool": None, "tool/run.txt": "1"}),
        ({"tool/run.txt": "1"}, {"tool/run.txt": None, "tool": "1"}),
        ({"site/site/urls.py": ""}, {"site/site/views.py": ""}),
        ({}, {"shop/manage.py": "", "shop/shop/urls.py": "", "app/app.py": ""}),
    ],
)
def test_ordinary_names_renames_and_layouts_pass(refused, before, after):
    assert refused(after, before) == ""


def test_a_package_may_replace_a_module_but_not_hide_it(refused):
    assert "in place of calc.py" in refused({"calc/__init__.py": "X = 2\n"})
    assert refused({"calc.py": None, "calc/__init__.py": "X = 2\n"}) == ""


def test_new_files_may_not_clash_with_each_other(refused):
    assert "one name" in refused({"a.txt": "1", "A.txt": "2"})
    assert "is a file" in refused({"a": "1", "a/b": "2"})


def test_a_patch_must_change_something_and_stay_within_the_limits(refused, make_tree):
    assert "changes nothing" in refused({})
    assert "changes nothing" in refused({"calc.py": "X = 1\n", "never.py": None})
    assert "limit is 1000" in refused({f"{number}.txt": "x" for number in range(1001)})
    assert "limit is 20 MB" in refused({"big.txt": b"x" * 20_100_000})
    assert refusals(Submission(make_tree({"run": "x"}), [Change("run", b"x", b"x", EXECUTABLE)])) == []


def test_a_patch_keeps_to_its_paths_and_off_hidden_tests(refused):
    assert "outside the paths" in refused({"setup.py": ""}, allowed_paths=["app/"])
    assert refused({"app/x.py": ""}, allowed_paths=["app/"]) == ""
    assert "hidden" in refused({"calc.py": None}, hidden_tests=["calc.py"])


def test_claimed_files_must_be_changed(refused):
    assert "other.py" in refused({"app/x.py": ""}, claimed=["other.py"])
    assert refused({"app/x.py": ""}, claimed=["x.py", "./app/x.py"]) == ""


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (Change("new", None, b"app/views.py", LINK), None),
        (Change("app/new", None, b"../README.md", LINK), None),
        (Change("new", None, b"../outside", LINK), "leaves"),
        (Change("new", None, b"/outside", LINK), "leaves"),
        (Change("new", None, b".git/config", LINK), "leaves"),
        (Change("new", None, b"app/up/..", LINK), "leaves"),
        (Change("new", None, b"new", LINK), "never ends"),
        (Change("app/up/x.py", None, b""), "through the link app/up"),
        (Change("app/up", b"..", b"X = 1\n", LINK), "Edit that file"),
        (Change("vendor/x.py", None, b""), "submodule"),
        (Change("vendor", None, None), "submodule"),
    ],
)
def test_links_stay_inside_and_nothing_is_written_through_them(make_tree, change, cause):
    base = make_tree(BASE).with_changes([Change("app/up", None, b"..", LINK)])
    found = refusals(Submission(base.with_entries({"vendor": Entry(SUBMODULE, "1" * 40)}), [change]))
    assert cause in found[0] if cause else not found


NAMES = st.sampled_from(["app", "App", "README.md", "..", ".", "", ".git", "x.py", "y"]) | st.text(max_size=3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.dictionaries(st.lists(NAMES, min_size=1, max_size=3).map("/".join), st.sampled_from([b"", None]), max_size=3))
def test_whatever_passes_becomes_exactly_that_tree(patched, files):
    base, patch = patched(BASE, files)
    if not refusals(Submission(base, patch)):
        tree = base.with_changes(patch)
        assert set(tree.entries) == {path for path, content in (BASE | files).items() if content is not None}
        assert base.objects.git("fsck", "--strict", "--no-dangling", tree.id) == b""
