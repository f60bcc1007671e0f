import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from sandbox.backends.protocol import SandboxError
from sandbox.environments import poetry
from sandbox.environments.interpreter import base_python
from sandbox.environments.recipe import DEVELOPMENT, TEST, Recipe

PROJECT = '[project]\nname = "mine"\nversion = "1"\n'


@pytest.mark.parametrize(
    ("files", "needed"),
    [
        ({"calc.py": ""}, False),
        ({"pyproject.toml": "\ufeff" + PROJECT + '[dependency-groups]\ndev = ["pytest>=7"]\ndocs = ["sphinx"]'}, False),
        ({"requirements.txt": "# nothing\r\npytest  # tests\r\n"}, False),
        ({"setup.py": "setup(python_requires='>=3')"}, False),
        ({"requirements.txt": "pytest<7"}, True),
        ({"requirements/test.txt": "-r base.txt"}, True),
        ({"pyproject.toml": PROJECT + 'optional-dependencies.test = ["six"]'}, True),
        ({"pyproject.toml": '[tool.poetry.group.dev.dependencies]\nsix = "^1"'}, True),
        ({"setup.py": "", "setup.cfg": "[options]\ninstall_requires = six"}, True),
    ],
)
def test_an_index_is_needed_only_for_more_than_pytest(make_tree, files, needed):
    assert Recipe(make_tree(files)).needs_index is needed


def test_test_and_dev_lists_are_taken_and_others_left(make_tree):
    taken = ["dev-requirements.txt", "requirements.txt", "requirements_test.txt", "requirements/base.txt"]
    recipe = Recipe(make_tree(dict.fromkeys([*taken, "requirements-docs.txt", "requirements/prod.txt", "a.txt"], "")))
    arguments = recipe.install_arguments((*TEST, *DEVELOPMENT), with_project=False)
    assert arguments == [*(f"--requirements={path}" for path in taken), "--", "pytest"]


TOX = "[testenv]\ndeps =\n    freezegun>=1  # clocks\n    py38: mock\n    -r{toxinidir}/a.txt\n"
TOX += "[testenv:docs]\ndeps = sphinx"
PIPFILE = """[packages]
six = "*"
mine = {path = ".", editable = true}
[dev-packages]
colorama = {version = "==0.4", sys_platform = "== 'win32'"}"""


@pytest.mark.parametrize(
    ("files", "listed"),
    [
        ({"tox.ini": TOX}, ["freezegun>=1"]),
        ({"Pipfile": PIPFILE}, ["six", "colorama==0.4 ; (sys_platform == 'win32')"]),
        ({"tox.ini": TOX, "Pipfile": PIPFILE, "requirements.txt": "", "requirements-dev.txt": ""}, []),
        ({"tox.ini": "deps = no section"}, []),
    ],
)
def test_tox_and_pipenv_stand_in_for_the_usual_lists(make_tree, files, listed):
    recipe = Recipe(make_tree(files))
    arguments = recipe.install_arguments((*TEST, *DEVELOPMENT), with_project=False)
    assert arguments[arguments.index("--") + 1 :] == [*listed, "pytest"]
    assert recipe.needs_index is bool(listed)


def test_inputs_follow_included_files_and_the_setup_script_but_not_the_code(make_tree):
    files = {"requirements.txt": "-r pins/a.txt", "pins/a.txt": "-c b.txt\n-r a.txt", "pins/b.txt": "", "go.sh": ""}
    tree = make_tree(files | {"calc.py": ""})
    before = Recipe(tree).inputs("sh ./go.sh")
    changed = [path for path in tree.entries if Recipe(tree.with_files({path: b"#"})).inputs("sh ./go.sh") != before]
    assert sorted(changed) == sorted(files)


def test_a_broken_file_is_named(make_tree):
    with pytest.raises(SandboxError, match=r"pyproject.toml cannot be read .*line 1"):
        Recipe(make_tree({"pyproject.toml": "[project\n"}))


def test_a_python_that_the_host_lacks_is_named(tmp_path, monkeypatch):
    for name in ("PATH", "PYENV_ROOT"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(SandboxError, match=r"needs Python >=3\.99"):
        base_python(">=3.99")


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("^1.2.3", "a>=1.2.3,<2"),
        ("^0.0.3", "a>=0.0.3,<0.0.4"),
        ("~1.2.3", "a>=1.2.3,<1.3"),
        ("*", "a"),
        ("1.2.*", "a==1.2.*"),
        (">= 1.2 < 2", "a>=1.2,<2"),
        ("^1 || ^2.0b1", "a>=2.0b1,<3"),
        ({"version": "1", "extras": ["x"], "python": "<3.9"}, "a[x]==1; python_version < '3.9'"),
        ({"git": "https://example.com/a.git", "tag": "v1"}, "a @ git+https://example.com/a.git@v1"),
    ],
)
def test_poetry_dependencies_become_requirements(entry, expected):
    assert [Requirement(line) for line in poetry.requirements({"python": "^3", "a": entry})] == [Requirement(expected)]


@given(st.sampled_from(["^", "~", ""]), st.lists(st.integers(0, 12), min_size=1, max_size=3))
def test_a_poetry_constraint_admits_its_own_version_and_no_later_major(operator, numbers):
    version = ".".join(map(str, numbers))
    admitted = SpecifierSet(poetry.specifier(operator + version))
    assert version in admitted
    assert str(numbers[0] + 1) not in admitted
