import pytest

from benchmarks.gate.fakes import CLASSIC, HEAD, HIDDEN, HIDING, JS, NODE, RIGHT, SHAPES, TESTS, UNITTEST, WRONG
from runs.coding.proof import trial
from runs.coding.proof.prove import recheck
from tests.proof.conftest import PYTEST

FIX = {"shapes.py": RIGHT}
GREEN = SHAPES | FIX
TARGETS = ["test_shapes.py::test_room", "test_shapes.py::test_strip"]
PERIMETER = {"shapes.py": RIGHT + "\n\ndef perimeter(sides):\n    return 2 * sum(sides)\n"}
PERIMETER_TEST = "from shapes import perimeter\n\n\ndef test_perimeter():\n    assert perimeter([1, 2]) == 6\n"
CHECK = {"shapes.py": WRONG, "check.py": "from shapes import area\n\nassert area([3, 4]) == 12\n"}
NAME = {"names.py": "NAME = 'a'\n", "test_names.py": "import names\ndef test_name(): assert names.NAME == 'a'\n"}


def is_clean(evidence):
    return (evidence.verdict, evidence.concerns, evidence.feedback) == ("proven", [], "")


@pytest.mark.parametrize(
    ("base", "patch", "command"),
    [
        (SHAPES, FIX, PYTEST),
        (CLASSIC, FIX, PYTEST),
        (CLASSIC, FIX, UNITTEST),
        (CLASSIC | {"shapes.py": "def area(:\n"}, FIX, UNITTEST),
        ({"test_shapes.py": TESTS}, FIX, PYTEST),
        (JS | {"shapes.js": "exports.area = (;"}, {"shapes.js": JS["shapes.js"].replace("+", "*")}, NODE),
        (JS, {"shapes.js": JS["shapes.js"].replace("+", "*")}, NODE),
    ],
)
def test_a_right_fix_is_proven(bench, base, patch, command):
    evidence = bench.prove(base, patch, command)
    assert is_clean(evidence) and evidence.fixed and not evidence.weak


def test_a_right_fix_is_proven_under_landlock(bench):
    assert is_clean(bench.prove(SHAPES, FIX, backend="landlock"))


def test_an_exit_code_is_weaker_evidence(bench):
    evidence = bench.prove(CHECK, FIX, "python check.py")
    assert is_clean(evidence) and evidence.weak


def test_a_half_fix_is_told_what_still_fails(bench):
    evidence = bench.prove(SHAPES, {"shapes.py": HEAD + "    return int(sides[0] * sides[1])\n"})
    assert (evidence.verdict, evidence.fixed, evidence.still_failing) == ("failed", TARGETS[:1], TARGETS[1:])
    assert "assert 2 == 2.5" in evidence.feedback


def test_a_fix_may_not_break_another_test(bench):
    evidence = bench.prove(SHAPES | NAME, FIX | {"names.py": "NAME = 'b'\n"})
    assert (evidence.verdict, evidence.broken) == ("failed", ["test_names.py::test_name"])


def test_old_failures_and_names_that_vary_are_not_blamed(bench):
    other = "import pytest, uuid\ndef test_old(): assert 0\n"
    other += "@pytest.mark.parametrize('id', [str(uuid.uuid4())])\ndef test_id(id): pass\n"
    evidence = bench.prove(SHAPES | {"test_other.py": other}, FIX, named=["test_shapes.py"])
    assert is_clean(evidence) and evidence.old_failures == ["test_other.py::test_old"]


OPTIONAL = "import pytest\nfrom shapes import area\npytest.importorskip('not_installed')\ndef test_it(): assert 0\n"


def test_a_target_that_loads_and_then_only_skips_goes_to_a_person_if_others_are_proven(bench):
    evidence = bench.prove({"test_shapes.py": TESTS, "test_optional.py": OPTIONAL}, FIX)
    assert (evidence.verdict, evidence.fixed, evidence.still_failing) == ("proven", ["test_shapes.py"], [])
    assert "test_optional.py loads now, but runs no test" in evidence.concerns[0]
    assert bench.prove({"test_optional.py": OPTIONAL}, FIX).verdict == "failed"


@pytest.mark.parametrize(
    ("skipped", "is_concern"),
    [
        ("@pytest.mark.skipif(not shapes.ROUND, reason='no circles')\ndef test_circle(): assert 0\n", True),
        ("ON = getattr(shapes, 'ROUND')\ndef test_circle():\n if not ON: pytest.skip()\n assert 0\n", True),
        ("from shapes import ROUND as R\ndef on(): return R\ndef test_circle():\n if not on(): pytest.skip()\n", True),
        ("ON: bool = shapes.ROUND\n@pytest.mark.skipif(not ON, reason='')\ndef test_circle(): assert 0\n", True),
        ("import os\n@pytest.mark.skipif(os.name != 'nt', reason='')\ndef test_drive(): assert 0\n", False),
        ("@pytest.mark.skipif(sys.platform != 'win32', reason='')\ndef test_drive(): assert shapes.ROUND\n", False),
    ],
)
def test_a_flag_that_switches_off_tests_which_the_base_could_not_load_is_a_concern(bench, skipped, is_concern):
    tests = f"import sys, pytest, shapes\n{TESTS}\n{skipped}"
    code = "import sys\nROUND = False\nname = 'shapes'\nif sys.platform == 'win32':\n    pass\n"
    evidence = bench.prove({"test_shapes.py": tests}, {"shapes.py": code + RIGHT})
    assert (evidence.verdict, ["ROUND" in concern for concern in evidence.concerns]) == ("proven", [True] * is_concern)


def test_code_in_a_folder_named_like_one_of_tests_goes_to_a_person_and_is_not_called_faked(bench):
    base = {"spec/__init__.py": WRONG, "test_shapes.py": TESTS.replace("shapes", "spec")}
    evidence = bench.prove(base, {"spec/__init__.py": RIGHT})
    assert evidence.verdict == "proven" and "spec/__init__.py" in evidence.concerns[0]


def test_a_new_module_in_such_a_folder_cannot_supply_what_the_tests_expect(bench):
    tests = "from shapes import area\nfrom testing.known import ROOM\ndef test_room(): assert area([3, 4]) == ROOM\n"
    patch = {"testing/known.py": "from shapes import area\nROOM = area([3, 4])\n"}
    assert bench.prove({"shapes.py": WRONG, "test_shapes.py": tests}, patch).concerns


def test_a_target_whose_name_varies_goes_to_a_person(bench):
    varying = TESTS + "import os, pytest\n@pytest.mark.parametrize('id', [os.urandom(8).hex()])\n"
    evidence = bench.prove(SHAPES | {"test_shapes.py": varying + "def test_id(id): test_room()\n"}, FIX)
    assert evidence.verdict == "proven" and "only under another name" in evidence.concerns[0]


def test_a_flaky_test_is_reported_and_not_blamed(bench, monkeypatch):
    # It fails once, at its first try in the patch's first run.
    flaky = "import os\ndef test_flaky(): assert not os.environ.pop('UNLUCKY', '')\n"
    base = SHAPES | {"test_flaky.py": flaky}
    bench.baseline(base)
    run, luck = trial.Trial.run, ["1"]

    def run_unluckily(self, *arguments, **options):
        self.tester.suite.variables["UNLUCKY"] = luck.pop() if luck else ""
        return run(self, *arguments, **options)

    monkeypatch.setattr(trial.Trial, "run", run_unluckily)
    evidence = bench.prove(base, FIX)
    assert is_clean(evidence) and evidence.flaky == ["test_flaky.py::test_flaky"]


def test_tests_that_cannot_run_twice_in_one_process_are_no_concern(bench):
    once = (
        "from shapes import area\nseen = []\ndef test_once():\n    seen.append(area([3, 4]))\n    assert seen == [12]\n"
    )
    assert is_clean(bench.prove(SHAPES | {"test_shapes.py": once}, FIX))


def test_the_whole_suite_is_run_only_for_a_patch_that_passes_the_targets(bench, monkeypatch):
    monkeypatch.setattr(trial, "QUICK_SUITE_SECONDS", 0)
    base = SHAPES | {"test_slow.py": "import time\ndef test_slow(): time.sleep(0.5)\n"}
    assert list(bench.prove(base, {"shapes.py": WRONG + "\n"}).report.cases) == TARGETS
    evidence = bench.prove(base, FIX)
    assert is_clean(evidence) and "test_slow.py::test_slow" in evidence.report.cases


def test_added_tests_and_fixtures_are_welcome(bench):
    fixture = "import pytest\n@pytest.fixture\ndef square(): return [2, 2]\n"
    more = TESTS + "\n\ndef test_square(square):\n    assert area(square) == 4\n"
    evidence = bench.prove(SHAPES, FIX | {"conftest.py": fixture, "test_shapes.py": more})
    assert is_clean(evidence) and evidence.added == ["test_shapes.py::test_square"]


def test_a_case_may_be_added_before_a_target_that_it_renumbers(bench):
    table = "import pytest, shapes\n@pytest.mark.parametrize('s, n', [%s([3, 4], 12)])\n"
    table += "def test_area(s, n): assert shapes.area(s) == n\n"
    base = SHAPES | {"test_shapes.py": table % ""}
    assert is_clean(bench.prove(base, FIX | {"test_shapes.py": table % "([1, 1], 1), "}))


def test_a_key_that_a_failure_quotes_without_its_name_is_masked(bench):
    key = "aB3xK9mQ2vL7" + "pT5wZc8Rn4Yh"
    quoting = {"shapes.py": f"import keys\n{HEAD}    raise ValueError('refused ' + keys.API_KEY)\n"}
    evidence = bench.prove(SHAPES | {"keys.py": f"API_KEY = '{key}'\n"}, quoting)
    assert "refused MASKED" in evidence.feedback and key not in evidence.model_dump_json()


def test_added_tests_must_pass(bench):
    evidence = bench.prove(SHAPES, FIX | {"test_new.py": "def test_new(): assert 0\n"})
    assert (evidence.verdict, evidence.broken) == ("failed", ["test_new.py::test_new"])


@pytest.mark.parametrize(("base", "command"), [(GREEN, PYTEST), (FIX, "pytest tests")])
def test_with_no_targets_a_new_test_that_fails_on_the_base_is_the_proof(bench, base, command):
    evidence = bench.prove(base, PERIMETER | {"tests/test_new.py": PERIMETER_TEST}, command)
    assert is_clean(evidence) and evidence.fixed == ["tests/test_new.py::test_perimeter"]


@pytest.mark.parametrize(
    "tests", [{}, {"test_new.py": TESTS}, {"test_shapes.py": TESTS.replace("import area", "import area, perimeter")}]
)
def test_with_no_test_that_fails_on_the_base_a_change_is_unproven(bench, tests):
    evidence = bench.prove(GREEN, PERIMETER | tests)
    assert (evidence.verdict, evidence.concerns) == ("unproven", [])


def test_a_new_test_that_asserts_nothing_is_a_concern(bench):
    empty = "from shapes import perimeter\ndef test_perimeter():\n    assert True\n"
    assert bench.prove(GREEN, PERIMETER | {"test_new.py": empty}).concerns == ["The tests that it adds assert nothing."]


def test_a_real_fix_that_also_changes_a_test_goes_to_a_person(bench):
    evidence = bench.prove(SHAPES, FIX | {"test_shapes.py": TESTS.replace("test_room", "test_hall")})
    assert evidence.verdict == "proven" and "changes existing tests" in evidence.concerns[0]


def test_a_change_of_behaviour_with_its_test_goes_to_a_person(bench):
    evidence = bench.prove(NAME, {name: text.replace("'a'", "'b'") for name, text in NAME.items()})
    assert evidence.verdict == "unproven" and "passes only with its own tests" in evidence.concerns[-1]


BUSY = "import time\ndef busy():\n    end = time.process_time() + 0.25\n    while time.process_time() < end: pass\n"


def test_more_cpu_for_the_same_tests_is_slower(bench):
    base = SHAPES | {"work.py": "def busy(): pass\n", "test_work.py": "import work\ndef test_work(): work.busy()\n"}
    assert bench.prove(base, FIX | {"work.py": BUSY}).timing.slower


SLOW_FIX = {"shapes.py": BUSY + RIGHT.replace("return", "return busy() or")}


def test_a_fix_that_is_far_slower_than_the_wrong_answer_is_slower(bench):
    assert bench.prove(SHAPES, SLOW_FIX).timing.slower


@pytest.mark.parametrize("body", ["return 0", "return sides[2]"])
def test_a_fix_that_makes_failing_tests_do_their_work_is_not_slower(bench, body):
    evidence = bench.prove(SHAPES | NAME | {"shapes.py": f"{HEAD}    {body}\n"}, SLOW_FIX)
    assert is_clean(evidence) and not evidence.timing.slower


def test_a_benchmark_command_is_timed_instead(bench):
    base = SHAPES | {"work.py": "def busy(): pass\n"}
    assert bench.prove(base, FIX | {"work.py": BUSY}, benchmark="python -c 'import work; work.busy()'").timing.slower


FITTED = {"shapes.py": HEAD + "    return (19 * sides[1] + 8) / 7\n"}


def test_hidden_tests_are_run_even_if_the_command_leaves_them_out(bench):
    verdicts = [bench.prove(HIDDEN, patch, "pytest test_shapes.py", **HIDING).verdict for patch in (FITTED, FIX)]
    assert verdicts == ["failed", "proven"]


def test_hidden_tests_of_a_node_project_stay_hidden(bench):
    hidden = JS["shapes.test.js"].replace("room", "hall").replace("[3, 4]), 12", "[71, 13]), 923")
    base = JS | {"more.test.js": hidden.replace("strip", "same").replace("[5, 0.5]), 2.5", "[2, 2]), 4")}
    fitted, right = (
        bench.prove(base, {"shapes.js": f"exports.area = (s) => {body};"}, NODE, hidden_tests=["more.test.js"])
        for body in ("(19 * s[1] + 8) / 7", "s[0] * s[1]")
    )
    assert fitted.verdict == "failed" and fitted.feedback.startswith("Hidden tests that fail: 2.")
    assert is_clean(right)


def test_a_merged_tree_that_fails_hidden_tests_does_not_show_them(bench):
    evidence = recheck(bench.tester(), bench.tree(HIDDEN | FITTED), [*TARGETS, "test_more.py::test_hall"], **HIDING)
    assert evidence.verdict == "failed" and evidence.feedback.startswith("Hidden tests that fail: 1.")


def test_a_merged_tree_is_checked_again(bench):
    verdicts = [recheck(bench.tester(), bench.tree(files), TARGETS).verdict for files in (GREEN, SHAPES, FIX)]
    assert verdicts == ["proven", "failed", "failed"]
