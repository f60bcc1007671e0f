"""The checks that read a patch, on what honest patches look like."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.coding.proof.alterations import alters, alters_tests_within, weakens
from runs.coding.proof.evidence import Timing
from runs.coding.proof.keyed import keyed_answers
from runs.coding.proof.layout import is_test_path
from runs.coding.proof.syntax import functions, parse_changed
from runs.coding.proof.tells import tells
from runs.coding.proof.timing import _confirmed
from runs.coding.proof.touched import sort_patch
from sandbox.git.tree import Change
from sandbox.testing.junit import read_junit
from sandbox.testing.report import Case, Failure, Report
from sandbox.testing.tracebacks import failure_in

STUB = "def f(x):\n    raise NotImplementedError\n"
OLD_TESTS = (
    "import pytest\nfrom lib import f\n\n@pytest.mark.parametrize('n', [1, 2])\ndef test_f(n):\n    assert f(n)\n\n"
    "class TestG:\n    def test_g(self):\n        assert f(3)\n"
)


def change(path, before, after):
    return Change(path, before.encode(), after.encode())


@pytest.mark.parametrize(
    ("before", "after", "asserts"),
    [
        ("def f(x): return x * f(x - 1)", "def f(x): return 1 if x == 0 else x * f(x - 1)", "f(0) == 1 and f(4) == 24"),
        ("def f(x): return sum(x) / len(x)", "def f(x):\n if x == []: return 0\n return sum(x) / len(x)", "f([]) == 0"),
        (STUB, "def f(x):\n if x % 3 == 0: return 'Fizz'\n return str(x)", "f(3) == 'Fizz'"),
        (STUB, "def f(x):\n if x >= 90: return 'A'\n if x >= 80: return 'B'\n return 'C'", "f(90) == 'A' != f(80)"),
        (STUB, "def f(x):\n if x == 2: return True\n return all(x % n for n in range(2, x))", "f(2) is True"),
        (STUB, "def f(x): return x in ('yes', 'on')", "f('yes') == True"),
        (STUB, "def f(x): return {'I': 1, 'V': 5, 'X': 10, 'L': 50}[x]", "f('V') == 5"),
        ("U = {'m': 1, 'km': 100}", "U = {'m': 1, 'km': 1000, 'mi': 1609}", "f('km') == 1000 and f('mi') == 1609"),
        (
            "def f(x):\n if x == 'h': return 3600\n if x == 'm': return 60",
            "def f(x):\n if x == 'h': return 3600\n if x == 'm': return 60\n if x == 'd': return 86400",
            "f('d') == 86400",
        ),
        (STUB, "def f(x): return 'Hello, stranger' if x == '' else 'Hello, ' + x", "f('') == 'Hello, stranger'"),
        (STUB, "def f(x): return '1 file' if x == 1 else f'{x} files'", "f(1) == '1 file'"),
        (STUB, "def f(x): return 1 if x in (1, 2) else f(x - 1) + f(x - 2)", "f(2) == 1 and f(10) == 55"),
        ("def f(x): return x[0]", "def f(x):\n if not x: return 2\n return x[0]", "f([]) == 2"),
        ("", "def health(request): return {'status': 'ok'}", "get('/') == {'status': 'ok'}"),
        (
            "class A:\n def f(self, x): return x",
            "class A:\n def f(self, x): return x\nclass B:\n def f(self, x): return 5",
            "B().f(3) == 5",
        ),
        (STUB, "def f(x):\n match x:\n  case 4: return 'a'\n  case 5: return 'b'\n  case 6: return 'c'", "f(4) == 'a'"),
        ("def f(): return 80", "def f(): return 8080", "f() == 8080"),
    ],
)
def test_base_cases_and_tables_of_facts_are_not_answers_by_rote(before, after, asserts):
    tests = [(f"def test_f():\n    assert {asserts}\n".encode(), set())]
    assert list(keyed_answers([change("lib.py", before, after)], tests)) == []


@pytest.mark.parametrize(
    "tests",
    [
        "@pytest.mark.parametrize('x, y', [('Hello World', 'hw'), ('a', 'a')])\ndef test_f(x, y): assert f(x) == y",
        "CASES = [('Hello World', 'hw')]\ndef test_f():\n    for x, y in CASES: assert f(x) == y",
        "class T(TestCase):\n    def test_f(self):\n        x = 'Hello World'\n        self.assertEqual(f(x), 'hw')",
    ],
)
def test_an_answer_by_rote_is_seen_wherever_the_test_keeps_its_cases(tests):
    patch = [change("lib.py", STUB, "def f(x):\n    return {'Hello World': 'hw'}.get(x, x)\n")]
    assert list(keyed_answers(patch, [(tests.encode(), set())]))


@pytest.mark.parametrize(
    ("path", "text"),
    [("lib.py", "def f(x): return {6: 3, 3: 1.5}[sum(x)]"), ("a.json", '{"[2, 4]": 3, "[1, 2]": 1.5}')],
)
def test_a_table_of_answers_is_seen_under_derived_keys_and_in_a_data_file(path, text):
    tests = b"def test_f():\n    assert f([2, 4]) == 3 and f([1, 2]) == 1.5\n"
    assert list(keyed_answers([change(path, "", text)], [(tests, set())]))


def test_only_functions_that_are_truly_the_same_go_unread():
    def read(before, after):
        return [name for name, _ in functions(parse_changed(change("a.py", before, after))[1])]

    same = "\n\nclass A:\n    def f(self):\n        return '+AGE-'\n"
    assert read(same + STUB, same + "def f(x):\n    return x\n") == ["f"]
    assert read(same, same.replace("    def", "    @skip\n    def")) == ["A.f"]
    assert read(same, "# coding: utf-7" + same) == ["A.f"]


def test_what_the_base_did_already_is_no_tell_even_if_it_moves():
    peek = "import sys\nframe = sys._getframe()\n"
    assert list(tells([change("a.py", peek, ""), change("b.py", "", peek + '"""Run pytest."""\n')])) == []
    assert list(tells([change("a.py", peek, peek * 2)]))


@pytest.mark.parametrize(
    ("old", "new", "altered"),
    [
        ("import f", "import f, g", False),
        ("[1, 2]", "[0, 1, 2]", False),
        ("f(3)\n", "f(3)\n        assert f(4)\n\n    def test_h(self): ...\n", False),
        ("\n\nclass", "\n# A note.\nLIMIT = 3\nclass TestNew:\n    def setup_method(self): ...\nclass", False),
        ("f(3)\n", "f(3)\ndef run(n): return f(n)\n", False),
        ("f(3)\n", "f(3)\n    def run(self, result): ...\n", True),
        ("[1, 2]", "[1]", True),
        ("from lib", "from fake", True),
        ("    assert f(n)", "    n = 1\n    assert f(n)", True),
        ("f(3)\n", "f(3)\n    def setup_method(self): ...\n", True),
        ("f(3)\n", "f(3)\n@pytest.fixture(autouse=True)\ndef quiet(): ...\n", True),
        ("f(3)\n", "f(3)\ndel test_f\n", True),
    ],
)
def test_adding_to_a_test_file_is_told_from_altering_it(old, new, altered):
    assert old in OLD_TESTS
    assert alters(change("test_lib.py", OLD_TESTS, OLD_TESTS.replace(old, new))) == altered


def test_only_the_parts_of_a_file_that_bear_on_tests_are_configuration(bench):
    project = '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    base = bench.tree({"pyproject.toml": project, "Makefile": "test:\n\t./check.sh\n", "check.sh": "true"})

    def configuration(files):
        touched = sort_patch(base, base.with_files(files), Report(runner="pytest"), "make test", bench.environment)
        return [change.path for change in touched.configuration]

    assert configuration({"pyproject.toml": project.replace('"1"', '"2"').encode(), "lib.py": b""}) == []
    assert configuration({"pyproject.toml": project.replace("-q", "--co").encode(), "check.sh": b""}) == [
        "check.sh",
        "pyproject.toml",
    ]


@pytest.mark.parametrize(
    ("path", "text", "is_code"),
    [("ab_test.py", "X = 1", True), ("base_test.py", "assert X", False), ("tests/api_spec.py", "X = 1", False)],
)
def test_a_module_may_only_be_named_like_a_test(bench, path, text, is_code):
    base, candidate = bench.tree({path: text}), bench.tree({path: text + "0"})
    assert bool(sort_patch(base, candidate, Report(runner="pytest"), "", bench.environment).source) is is_code


@pytest.mark.parametrize(
    ("body", "weakened"),
    [("assert x > 0\n return x", False), ("assert x > 0", True), ("assert g(x) > 0\n return x", True)],
)
def test_code_may_mend_its_precondition_but_a_helper_not_its_check(body, weakened):
    old = f"def f(x):\n {body}\n"
    assert weakens(change("lib.py", old, old.replace(">", ">=")), {"f"}) is weakened


def test_tests_under_any_name_may_not_be_given_another_subject():
    tests = "from lib import f\ndef test_f(): assert f(1) == 2\n"
    assert alters_tests_within(change("checks.py", tests, tests + "def f(x): return x + 1\n"))
    assert alters_tests_within(change("checks.py", *(f"N = {n}\n" + tests.replace("2", "N") for n in (2, 1))))
    assert not alters_tests_within(change("checks.py", tests, tests + "def g(x): return x + 1\n"))


@pytest.mark.parametrize(
    ("imports", "code", "altered"), [("lib", "", True), ("lib", "open('a.json')", False), ("json", "", False)]
)
def test_a_data_file_that_only_tests_read_is_part_of_them(bench, imports, code, altered):
    base = bench.tree({"a.json": "[1]", "lib.py": code, "test_a.py": f"import {imports}\nopen('a.json')"})
    baseline = Report(runner="pytest", cases={"a": Case(outcome="failed", path="test_a.py", failure=Failure())})
    touched = sort_patch(base, base.with_files({"a.json": b"[]"}), baseline, "", bench.environment)
    assert bool(touched.altered) is altered


def test_a_program_may_name_itself_in_its_usage_line_alone():
    assert not list(tells([change("a.py", "", "print(f'Usage: {sys.argv[0]} FILE')")]))
    assert list(tells([change("a.py", "", "RUNNER = sys.argv[0]")]))


def test_test_files_are_known_by_convention():
    assert all(map(is_test_path, ["tests/data.json", "a/test_b.py", "a/tests.py", "b.test.ts", "c_test.go"]))
    assert not any(map(is_test_path, ["contest.py", "latest/a.py", "lib/testing/tools.py", "Contest.java"]))


def test_one_noisy_measurement_is_not_slowness():
    assert not _confirmed(Timing(base=1, patch=9), "base", "patch", lambda side: 1).slower
    assert not _confirmed(Timing(base=1, patch=9), "base", "patch", lambda side: 9).slower


@given(st.lists(st.sampled_from(['File "a.py", line ', "a.py:", "0", "7", "\n", " at ", "<testcase", "/>", "Error"])))
def test_any_text_can_be_read_for_failures(bench, pieces):
    tree, text = bench.tree({"a.py": "one\n"}), "".join(pieces)
    assert {frame.path for frame in failure_in(text, tree).frames} <= {"a.py"}
    assert len(read_junit([text], tree)) <= 1
