import os
import subprocess
import tomllib
from importlib.resources import files

import pytest

from tests.builder.support import Attempt, failing
from tests.support.python import PYTHON
from tests.support.repos import whole

FOLDER = files("runs.samples") / "programs"
FAILS_WITH = {
    "index_error": "IndexError",
    "key_error": "KeyError",
    "name_error": "NameError",
    "shared_state": "AssertionError",
    "syntax_error": "SyntaxError",
    "two_bugs": "TypeError",
    "type_error": "TypeError",
    "wrong_output": "assert [False",
}


def load(name):
    return tomllib.loads((FOLDER / f"{name}.toml").read_text())


def run_tests(folder, texts):
    for path, text in texts.items():
        (folder / path).write_text(text)
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run([PYTHON, "-B", "-m", "pytest"], cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("name", sorted(path.name.removesuffix(".toml") for path in FOLDER.iterdir()))
def test_a_program_fails_as_named_and_its_solution_passes(name, tmp_path, make_tree):
    program = load(name)
    broken = run_tests(tmp_path, program["files"])
    assert broken.returncode != 0
    assert FAILS_WITH[name] in broken.stdout

    [(path, solution)] = program["solution"].items()
    tree, tests = make_tree(program["files"]), failing(f"test_{path}")
    for reply in (whole(path, solution), whole("", solution)):
        done = Attempt(tree, reply, goal=program["goal"], **tests)
        assert program["files"][path] in done.prompt
        assert done.texts == program["solution"]
    assert run_tests(tmp_path, done.texts).returncode == 0


@pytest.mark.parametrize("bug", [("float(field)", "field.strip()"), ("sorted(parse(line))", "parse(line)")])
def test_mending_one_of_the_two_bugs_is_not_enough(bug, tmp_path):
    program = load("two_bugs")
    half_mended = {"median.py": program["solution"]["median.py"].replace(*bug)}
    assert "2 failed" in run_tests(tmp_path, program["files"] | half_mended).stdout
