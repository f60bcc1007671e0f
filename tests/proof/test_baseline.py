import pytest

from runs.coding.proof.account import account
from runs.coding.proof.baseline import BaselineError, choose_targets
from sandbox.testing.report import COMMAND
from tests.proof.conftest import PYTEST

SUITE = {
    "tests/test_a.py": "import pytest\nclass TestA:\n    def test_good(self): pass\n"
    "    @pytest.mark.parametrize('n', [0, 1.5, 2])\n    def test_n(self, n): assert not n\n",
    "tests/test_b.py": "from nowhere import thing\ndef test_thing(): assert thing\n",
}
N = ["tests/test_a.py::TestA::test_n[1.5]", "tests/test_a.py::TestA::test_n[2]"]


@pytest.mark.parametrize(
    ("named", "known", "targets"),
    [
        ([], [], ["tests/test_b.py", *N]),
        ([], ["test_n", "tests/test_b.py"], []),
        (["./tests/test_a.py"], [], N),
        (["tests/test_a.py::TestA"], [N[0]], N[1:]),
        (["TestA::test_n"], [], N),
        (["test_n[1.5]"], [], N[:1]),
        (["tests/test_b.py::test_thing"], [], ["tests/test_b.py::test_thing"]),
    ],
)
def test_targets_are_named_as_people_name_them(bench, named, known, targets):
    assert choose_targets(bench.baseline(SUITE), named, known) == targets


@pytest.mark.parametrize(
    ("name", "advice"),
    [("tests/test_a.py::TestA::test_god", "did you mean .*test_good"), ("test_good", "pass already")],
)
def test_a_target_that_cannot_be_one_is_refused(bench, name, advice):
    with pytest.raises(BaselineError, match=advice):
        choose_targets(bench.baseline(SUITE), [name], [])


@pytest.mark.parametrize(
    "command",
    ["no-such-runner --all", "python -m no_such_runner", "pytest --no-such-option", "pytest test/", "make test"],
)
def test_a_command_that_cannot_run_is_no_baseline(bench, command):
    with pytest.raises(BaselineError, match="cannot run"):
        bench.baseline(SUITE, command)


def test_a_service_that_fails_is_named(bench):
    with pytest.raises(BaselineError, match="status 3: no room"):
        bench.baseline(SUITE, services=["echo no room; exit 3"])


def test_a_base_whose_conftest_cannot_be_imported_can_be_repaired(bench):
    files = {"lib.py": "def f(:\n", "conftest.py": "import lib\n", "test_f.py": "import lib\ndef test_f(): lib.f()\n"}
    assert "lib.py:1: def f(:" in account(bench.baseline(files), [COMMAND])
    evidence = bench.prove(files, {"lib.py": "def f(): ...\n"})
    assert (evidence.verdict, evidence.weak, evidence.concerns) == ("proven", False, [])


def test_a_test_that_wavers_is_no_target(bench):
    files = {"test_w.py": "import itertools\nturns = itertools.cycle([0, 1])\ndef test_w(): assert next(turns)\n"}
    baseline = bench.baseline(files)
    assert (baseline.flaky, choose_targets(baseline, [], [])) == (["test_w.py::test_w"], [])


def test_a_fault_in_every_first_call_is_a_target(bench):
    files = {"test_f.py": "import itertools\ncalls = itertools.count()\ndef test_f(): assert next(calls)\n"}
    assert choose_targets(bench.baseline(files), [], []) == ["test_f.py::test_f"]


@pytest.mark.parametrize(
    "need", ["multiprocessing.Lock()", "socket.create_connection(socket.create_server(('127.0.0.1', 0)).getsockname())"]
)
def test_what_landlock_lacks_is_put_down_to_it(bench, need):
    baseline = bench.baseline(
        {"test_n.py": f"import multiprocessing, socket\ndef test_n():\n    {need}\n"}, PYTEST, backend="landlock"
    )
    with pytest.raises(BaselineError, match="Install bubblewrap"):
        choose_targets(baseline, [], [])
    assert choose_targets(baseline, [], ["test_n"]) == []


def test_the_account_of_a_baseline_shows_nothing_of_hidden_tests(bench):
    files = {
        "test_open.py": "def test_open(): assert not open('test_secret.py').read() + '!'\n",
        "test_secret.py": "import pytest\n@pytest.mark.parametrize('n', [7001])\ndef test_secret(n): assert n == 2\n",
    }
    baseline = bench.baseline(files, PYTEST, ["test_secret.py"])
    told = account(baseline, choose_targets(baseline, [], []), ["test_secret.py"])
    assert "test_open" in told and "Hidden tests that fail: 1" in told
    assert "7001" not in told + baseline.output and "import pytest" not in told
