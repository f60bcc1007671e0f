import time
from pathlib import Path

import pytest

from runs.coding.proof.account import account
from sandbox.backends.protocol import Cancelled
from sandbox.testing import spares
from sandbox.testing.detect import detect_test_command
from sandbox.testing.report import COMMAND
from sandbox.testing.tester import Plan
from tests.proof.conftest import PYTEST

MIXED = {
    "pytest.ini": "[pytest]\naddopts = -x\n",
    "Makefile": "test:\n\tPYTHONPATH=elsewhere pytest -q\n",
    "test_a_broken.py": "def oops(:\n",
    "test_mixed.py": "import pytest\n\ndef test_fails():\n    assert 1 + 1 == 3\n\n"
    "@pytest.mark.parametrize('n', ['a::b', 'é'])\ndef test_passes(n): pass\n\n"
    "@pytest.mark.skip\ndef test_skipped(): pass\n",
}
CLASSIC = {
    "test_broken.py": "import nowhere\n",
    "test_mixed.py": """import unittest
class Mixed(unittest.TestCase):
    def test_passes(self): pass
    def test_subtest(self):
        with self.subTest(n=1):
            self.assertEqual(1, 2)
    @unittest.skip("")
    def test_skipped(self): pass
class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise KeyError("unready")
    def test_never(self): pass
""",
}
HANGS = {
    "spin.py": "def spin():\n    while True: pass\n",
    "test_spin.py": "from spin import spin\ndef test_a(): pass\ndef test_b():\n    spin()\ndef test_c(): pass\n",
}
DJANGO = {
    "manage.py": "import os, sys\nfrom django.core.management import execute_from_command_line\n"
    "os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nexecute_from_command_line(sys.argv)\n",
    "settings.py": "import os\nINSTALLED_APPS = ['shop']\nDATABASES = {'default': {"
    "'ENGINE': 'django.db.backends.postgresql', 'NAME': 'postgres', 'HOST': os.environ['SHOP_HOST']}}\n",
    "shop/__init__.py": "",
    "shop/models.py": "from django.contrib.postgres.fields import ArrayField\nfrom django.db import models\n"
    "class Item(models.Model):\n    tags = ArrayField(models.TextField())\n"
    "def tagged(tag):\n    return Item.objects.filter(tags=[tag])\n",
    "shop/tests.py": "from django.test import TestCase\nfrom shop.models import Item, tagged\n"
    "class Tags(TestCase):\n    def test_any_tag_matches(self):\n        Item.objects.create(tags=['red', 'big'])\n"
    "        self.assertEqual(tagged('big').count(), 1)\n",
}


def outcomes(report):
    return {name: case.outcome for name, case in report.cases.items()}


@pytest.mark.parametrize("command", [PYTEST, "pytest", "make test", "cd . && python -m pytest -p xdist.plugin -n 2"])
def test_pytest_gives_every_result_however_it_is_started(bench, command):
    report = bench.run(MIXED, command, all_packages="xdist" in command)
    assert outcomes(report) == {
        "test_a_broken.py": "failed",
        "test_mixed.py::test_fails": "failed",
        "test_mixed.py::test_passes[a::b]": "passed",
        "test_mixed.py::test_passes[\\xe9]": "passed",
        "test_mixed.py::test_skipped": "skipped",
    }
    assert report.cases["test_a_broken.py"].failure.exception == "SyntaxError"
    assert account(report, ["test_mixed.py::test_fails"]).splitlines()[1] == "  test_mixed.py:4: assert 1 + 1 == 3"
    assert report.planted and all(report.planted)


def test_unittest_gives_every_result(bench):
    report = bench.run(CLASSIC, "python -m unittest -f")
    assert outcomes(report) == {
        "test_broken": "failed",
        "test_mixed.Mixed.test_passes": "passed",
        "test_mixed.Mixed.test_skipped": "skipped",
        "test_mixed.Mixed.test_subtest": "failed",
        "test_mixed.Unready.test_never": "failed",
    }
    broken = report.cases["test_broken"]
    assert (broken.path, broken.failure.exception) == ("test_broken.py", "ModuleNotFoundError")


def test_a_runner_started_by_a_test_is_not_taken_for_the_suite(bench):
    inner = "subprocess.run([sys.executable, '-m', 'pytest', 'inner.py']).returncode"
    files = {
        "inner.py": "def test_inner(): assert 0\n",
        "test_outer.py": f"import subprocess, sys\ndef test_outer(): assert {inner} == 1\n",
    }
    assert outcomes(bench.run(files)) == {"test_outer.py::test_outer": "passed"}


def test_the_planted_test_leaves_the_exit_code_alone(bench):
    files = {"test_a.py": "def test_a(): pass\n", "test_b.py": "def test_b(): pass\n"}
    report = bench.tester("pytest test_a.py && pytest test_b.py").run(bench.tree(files), Plan(targets=["test_a.py"]))
    assert (report.exit_code, len(report.having("passed")), report.planted) == (0, 2, [True] * 3)


@pytest.mark.parametrize("command", ["node --test", "npm test"])
def test_node_reports_through_junit(bench, command):
    tests = (
        "const {describe, it} = require('node:test');\nconst assert = require('node:assert');\n"
        "describe('sum', () => {\n  it('adds', () => assert.equal(1 + 1, 3));\n  it('adds', () => {});\n});\n"
    )
    report = bench.run({"sum.test.js": tests, "package.json": '{"scripts": {"test": "node --test"}}'}, command)
    assert (report.runner, outcomes(report)) == ("junit", {"sum > adds": "failed", "sum > adds (2)": "passed"})
    assert "sum.test.js:4" in account(report, ["sum > adds"])


def test_any_other_command_gives_its_exit_code_and_its_traceback(bench):
    report = bench.run({"check.py": "x = []\nx[1]\n"}, "python check.py")
    failure = report.cases[COMMAND].failure
    assert (report.runner, failure.exception, failure.frames[0].source) == ("exit-code", "IndexError", "x[1]")


def test_a_report_is_never_read_through_a_link(bench, tmp_path):
    (tmp_path / "private.xml").write_text('<testsuite><testcase name="private"/></testsuite>')
    report = bench.run({}, f'ln -s {tmp_path}/private.xml "$AUTOPLATFORM_JUNIT"')
    assert outcomes(report) == {COMMAND: "passed"}


def test_a_hang_is_reported_with_its_test_and_frames(bench):
    tester, tree = bench.tester(timeout=2), bench.tree(HANGS)
    # On a busy machine the time can run out before the test has begun.
    report = next(r for r in (tester.run(tree) for _ in range(5)) if "test_spin.py::test_b" in r.cases)
    failure = report.cases["test_spin.py::test_b"].failure
    assert (report.exceeded, failure.exception) == ("time", "Hang")
    assert [frame.source for frame in failure.frames] == ["spin()", "while True: pass"]
    assert report.cases["test_spin.py::test_a"].outcome == "passed"
    assert "It hangs" in account(report, ["test_spin.py::test_c"])


@pytest.mark.parametrize("package", ["packaging", "iniconfig"])
def test_the_project_is_imported_rather_than_an_installed_copy(bench, package):
    """pytest itself loads iniconfig, before the candidate is known."""
    source = Path(__import__(package).__file__).parent
    copy = {f"src/{package}/{file.relative_to(source)}": file.read_text() for file in source.rglob("*.py")}
    copy[f"src/{package}/__init__.py"] += "\nPATCHED = True\n"
    report = bench.run(copy | {"tests/test_it.py": f"import {package}\ndef test_it(): assert {package}.PATCHED\n"})
    assert outcomes(report) == {"tests/test_it.py::test_it": "passed"}


def test_a_waiting_sandbox_runs_nothing_of_the_project_and_follows_the_candidate(bench):
    files = {
        "pytest.ini": "[pytest]\npythonpath = .\naddopts = -p plugin\n",
        "plugin.py": "WHO = 'base'\n",
        "test_who.py": "import os, plugin\ndef test_who():\n    assert not os.path.exists('left')\n"
        "    open('left', 'w').close()\n    assert plugin.WHO == 'patch'\n",
    }
    tester, base = bench.tester(), bench.tree(files)
    tester.warm(base)
    patched = base.with_files({"plugin.py": b"WHO = 'patch'\n"})
    assert [tester.run(tree).having("passed") for tree in (patched, base, patched)] == [
        ["test_who.py::test_who"],
        [],
        ["test_who.py::test_who"],
    ]
    spares.drop_spares()


def test_a_changed_configuration_is_read_again(bench):
    tester, base = bench.tester(), bench.tree({"check_it.py": "def test_it(): pass\n"})
    tester.warm(base)
    configured = base.with_files({"pytest.ini": b"[pytest]\npython_files = check_*.py\n"})
    assert tester.run(configured).having("passed") == ["check_it.py::test_it"]
    spares.drop_spares()


def test_spares_are_bounded_and_expire(bench, monkeypatch):
    monkeypatch.setattr(spares, "IDLE_SECONDS", 0.3)
    for number in range(spares.MOST_SPARES + 2):
        bench.tester(f"exit {number}").warm(bench.tree({}))
        assert 0 < sum(len(shelf.spares) for shelf in spares._shelves.values()) <= spares.MOST_SPARES
    deadline = time.monotonic() + 60
    while spares._shelves and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not spares._shelves


def test_a_run_that_was_killed_is_made_again(bench):
    tester, said = bench.tester("echo began; kill -9 $$"), []
    tester.on_output = said.append
    assert tester.run(bench.tree({})).exit_code == 137
    assert "".join(said).count("began") == 3


def test_a_run_can_be_cancelled(bench):
    tester = bench.tester("sleep 100")
    tester.cancelled = lambda: True
    with pytest.raises(Cancelled):
        tester.run(bench.tree({}))


def test_a_django_project_whose_tests_need_postgresql(bench):
    folder = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or pytest.skip("PostgreSQL is not installed.")
    services = [
        f"{folder}/initdb --no-sync -A trust $TMPDIR/data",
        f"{folder}/postgres -F -D $TMPDIR/data -k $TMPDIR",
    ]
    fix = {"shop/models.py": DJANGO["shop/models.py"].replace("tags=[", "tags__contains=[")}
    command = detect_test_command(bench.tree(DJANGO))
    options = {"backend": "bubblewrap", "services": services, "variables": {"SHOP_HOST": "127.0.0.1"}}
    evidence = bench.prove(DJANGO, fix, command, all_packages=True, **options)
    assert (evidence.verdict, evidence.concerns) == ("proven", []), evidence.report.output
    assert evidence.fixed == ["shop.tests.Tags.test_any_tag_matches"]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, PYTEST),
        ({"manage.py": "import django", "pytest.ini": ""}, PYTEST),
        ({"package.json": '{"scripts": {"test": "node --test lib"}}'}, "node --test lib"),
        ({"package.json": '\ufeff{"scripts": {"test": "jest"}}'}, "npm test"),
        ({"package.json": "[", "Makefile": "all:\ntest: all\n"}, "make test"),
        ({"go.mod": ""}, "go test ./..."),
    ],
)
def test_the_test_command_is_detected(make_tree, files, command):
    assert detect_test_command(make_tree(files)) == command
