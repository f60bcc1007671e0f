import pytest

from runs.coding.risk import assess_risk
from sandbox.git.tree import LINK, Change


def new(path, lines=1):
    return Change(path, None, b"".join(b"%d\n" % number for number in range(lines)))


@pytest.mark.parametrize(
    "path",
    [
        ".github/workflows/ci.yml",
        "Jenkinsfile",
        "api/requirements-dev.txt",
        "requirements/base.txt",
        "Cargo.toml",
        "uv.lock",
        "shop/migrations/0002_more.py",
        ".env.production",
        "certs/server.KEY",
        "sub/.gitattributes",
        ".gitmodules",
    ],
)
def test_built_in_paths_need_a_person_whatever_the_policy(path):
    risk = assess_risk([new(path)], [f"!{path}"], "docs", {"docs": "relaxed"})
    assert (risk.level, risk.needs_person) == ("high", True)
    assert path in risk.reasons[0]


def test_ordinary_files_are_low_risk():
    patch = [new("calc.py"), new("app/secrets.py"), new("packaging/requirements.py"), new("tests/test_a.py", 3000)]
    assert assess_risk(patch, []).model_dump(include={"level", "needs_person"}) == {
        "level": "low",
        "needs_person": False,
    }


def test_policy_paths_links_and_binaries_need_a_person():
    assert assess_risk([new("billing/tax.py")], ["billing/"]).needs_person
    assert assess_risk([Change("here", None, b"there", LINK)]).needs_person
    assert assess_risk([Change("a.pyc", None, b"\0\1")]).needs_person


def test_a_deletion_needs_a_person_but_a_rename_does_not():
    assert assess_risk([Change("a.py", b"X", None)]).level == "medium"
    assert assess_risk([Change("a.py", b"X", None), Change("b.py", None, b"X")]).level == "low"
    assert assess_risk([Change("a.py", new("", 400).after, b"X")]).needs_person


def test_code_that_moves_with_small_edits_is_neither_deleted_nor_new():
    lines = new("", 900).after.splitlines(keepends=True)
    gone = Change("shop.py", b"".join(lines), None)
    first = Change("shop/__init__.py", None, b"".join(lines[:500]) + b"one more\n")
    rest = b"".join(lines[520:])
    assert assess_risk([gone, first, Change("shop/tax.py", None, rest)]).level == "low"
    for others in ([], [Change("tests/test_tax.py", None, rest)]):
        assert "Files are deleted: shop.py." in assess_risk([gone, first, *others]).reasons


def test_one_new_file_excuses_only_one_deletion():
    text = new("", 50).after
    patch = [Change("a.py", text, None), Change("b.py", text, None), Change("c.py", None, text + b"more\n")]
    assert assess_risk(patch).reasons == ["Files are deleted: b.py."]


@pytest.mark.parametrize(("category", "allowed"), [("billing", 100), ("other", 1000), ("docs", 5000)])
def test_the_category_sets_how_much_may_change(category, allowed):
    strictness = {"billing": "strict", "docs": "relaxed"}
    assert not assess_risk([new("a.py", allowed)], [], category, strictness).needs_person
    assert assess_risk([new("a.py", allowed + 1)], [], category, strictness).needs_person


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("requirements.txt", "-r base.txt\n# note\nLeft-Pad>=1\n"),
        ("pyproject.toml", '[project]\nname = "x"\ndependencies = ["left-pad[all]>=1"]\n'),
        ("pyproject.toml", '[dependency-groups]\ndev = ["left-pad"]\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "^3.11"\nleft-pad = "1"\n'),
        (
            "pyproject.toml",
            '[tool.setuptools.packages.find]\nwhere = ["src"]\n[project]\ndependencies = ["left-pad"]\n',
        ),
        ("setup.py", 'setup(name="x", install_requires=["left-pad"])\n'),
        ("setup.cfg", "[options]\ninstall_requires =\n    left-pad\n"),
        ("package.json", '{"name": "x", "devDependencies": {"left-pad": "1"}}'),
    ],
)
def test_a_new_dependency_is_named(path, text):
    assert assess_risk([Change(path, None, text.encode())]).new_dependencies == ["left_pad"]


def test_default_strictness_covers_work_with_no_category():
    assert assess_risk([new("a.py", 101)], [], "", {"default": "strict"}).needs_person
