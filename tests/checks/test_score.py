import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from runs.coding.proof.evidence import Evidence, Timing
from runs.coding.scoring.analysis import Analysis, analyse
from runs.coding.scoring.score import score
from sandbox.testing.report import Report

SHELL = "import subprocess\n\n\ndef run(line):\n    return subprocess.call(line, shell=True)\n"
OLD = "import os, pickle\n\n\ndef load(data, seen=[]):\n    return pickle.loads(data)\n"


def evidence(verdict="proven", **fields):
    return Evidence(verdict=verdict, report=Report(runner="pytest"), **{"timing": Timing(base=1, patch=1)} | fields)


def branchy(branches):
    return "def f(x):\n" + "".join(f"    if x == {n}:\n        return {n}\n" for n in range(branches))


@pytest.fixture
def scored(patched):
    return lambda after, before=None: score(evidence(), analyse(*patched(before or {}, after)))


@pytest.mark.parametrize(
    ("files", "total", "reason"),
    [
        ({"a.py": SHELL}, 8, "a.py:5"),
        ({"a.py": SHELL.replace("True)", "True)  # nosec"), ".bandit": "[bandit]\nskips: B602\n"}, 8, "B602"),
        ({".tox/build/a.py": SHELL}, 8, "B602"),
        # Before 3.12 bandit cannot parse this, and ruff's finding weighs less.
        ({"a.py": "type X = int\n" + SHELL}, 9 if sys.version_info < (3, 12) else 8, "602"),
        ({"a.py": "from tests.data.b import f\n", "tests/data/b.py": "def f(x):\n    return eval(x)\n"}, 9, "B307"),
        ({"a.py": "# ruff: noqa\nX = y  # noqa: F821\n", "ruff.toml": 'exclude = ["*"]\n'}, 9, "F821"),
        ({"a.py": "# ruff: disable[F821]\nX = y\n# ruff: enable[F821]\n"}, 9, "F821"),
        ({"a.py": "# coding: latin-1\nX = y  # \xfc\n".encode("latin-1")}, 9, "F821"),
        ({"test_a.py": "def test_a():\n    assert 1\ndef test_a():\n    assert 2\n"}, 9, "F811"),
        ({"a.py": branchy(20)}, 9, "21 > 20"),
        ({"a.py": "token = 'aB3xK9mQ2vL7pT5w" + "Zc8R'\n"}, 8, "secret"),
    ],
)
def test_an_added_flaw_costs_points_and_cannot_be_silenced(scored, files, total, reason):
    result = scored(files)
    assert result.total == total
    assert reason in "".join(result.losses)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"a.py": branchy(19)}),
        ({}, {"a.py": "from xml.etree.ElementTree import parse\nTREE = parse(input())\n"}),
        ({"a.py": branchy(25)}, {"a.py": branchy(30)}),
        ({"a.py": branchy(25)}, {"a.py": branchy(25).replace("def f", "def g")}),
        ({"a.py": OLD}, {"a.py": "X = 1\n" + OLD.replace("data", "blob")}),
        ({"a.py": OLD}, {"a.py": None, "b.py": OLD}),
        ({"a.py": OLD + "def f(:\n"}, {"a.py": OLD}),
        ({"a.py": "X = _('a')\n"}, {"a.py": "X = _('a')\nY = _('b')\n"}),
        ({}, {"test_a.py": "import pickle\ndef test_a():\n    assert pickle.loads(pickle.dumps(1)) == eval('1')\n"}),
        ({}, {"a.py": "import random, subprocess\nX = subprocess.run(['ls', str(random.random())])\nl=1;assert l\n"}),
    ],
)
def test_old_flaws_taste_and_the_habits_of_tests_cost_nothing(scored, before, after):
    assert scored(after, before).losses == []


def test_an_old_flaw_excuses_only_itself(scored):
    assert scored({"a.py": OLD + "def more(data):\n    return pickle.loads(data)\n"}, {"a.py": OLD}).total == 9


def test_a_changed_import_makes_an_untouched_function_count(scored):
    code = "from {} import loads\ndef f(x):\n    return loads(x)\n"
    assert scored({"a.py": code.format("pickle")}, {"a.py": code.format("json")}).total == 9


def test_what_cannot_be_measured_is_left_out_of_the_scale(patched):
    result = score(evidence(timing=None), analyse(*patched({}, {"a.js": "let a = 1\n"})))
    assert result.total == 10
    assert [part.name for part in result.parts if not part.measured] == ["quality", "performance"]


@pytest.mark.parametrize(
    ("shown", "total"),
    [
        (evidence(timing=Timing(base=1, patch=9)), 10),
        (evidence(timing=Timing(base=1, patch=2, slower=True)), 9),
        (evidence(timing=Timing(base=1, patch=9, slower=True)), 8),
        (evidence("failed", fixed=["a"], still_failing=["b"]), 8),
        (evidence("failed", fixed=["a"], broken=["b"]), 6),
        (evidence("faked"), 6),
    ],
)
def test_each_point_lost_to_the_tests_has_a_reason(shown, total):
    result = score(shown, Analysis(python=True))
    assert result.total == total
    assert bool(result.losses) == (total < 10)


def test_a_new_module_that_nothing_imports_is_pointed_out(scored):
    files = {"used.py": "", "plugin.py": "", "lonely.py": "", "main.py": "import used\nif __name__ == '__main__': used"}
    result = scored(files, {"pyproject.toml": 'x = "plugin:run"\n'})
    assert (result.total, result.remarks) == (10, ["Nothing imports the new module lonely.py."])


def test_analyses_side_by_side_do_not_mix(patched):
    patches = [patched({}, {"a.py": text}) for text in [SHELL, "X = 1\n"] * 4]
    with ThreadPoolExecutor(8) as pool:
        assert [len(found.safety) for found in pool.map(lambda pair: analyse(*pair), patches)] == [1, 0] * 4


def test_loading_the_analysers_prints_nothing():
    code = "import logging; logging.basicConfig(); from runs.coding.scoring.analysis import warm; warm()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""
