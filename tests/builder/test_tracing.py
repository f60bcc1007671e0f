import pytest

from runs.coding.builder import Task, traced
from sandbox.backends.choose import choose_backend
from sandbox.environments.environment import existing_environment
from sandbox.testing.tester import Suite, Tester
from tests.builder.support import Attempt, failing
from tests.support.python import PYTHON
from tests.support.repos import BROKEN, CALC, STILL_WRONG

HANDLERS = "".join(f"def on_{n}(x):\n    return x + {n + (n == 700)}\n\n\n" for n in range(900))
DISPATCHED = {
    "handlers.py": HANDLERS + "def handle(kind, x):\n    return globals()[f'on_{kind}'](x)\n",
    "test_handlers.py": "from unittest import TestCase\n\nfrom handlers import handle\n\n\nclass Handling(TestCase):\n"
    "    def test_low(self):\n        assert handle(3, 0) == 3\n\n"
    "    def test_high(self):\n        assert handle(700, 0) == 700\n",
}


@pytest.mark.parametrize("command", ["python -m pytest -q", "python -m unittest"])
def test_code_that_no_name_leads_to_is_found_by_what_the_failing_test_calls(make_tree, tmp_path, command):
    suite = Suite(command, existing_environment(PYTHON, tmp_path))
    tester, tree = Tester(choose_backend(), suite, tmp_path / "workspaces"), make_tree(DISPATCHED)
    report = tester.run(tree)
    tests = {"report": report, "targets": report.having("failed")}
    assert "def on_700" not in Attempt(tree, **tests).prompt
    suspects = traced(Task("Fix it.", tree, tree, **tests), tester).suspects
    assert "def on_700" in Attempt(tree, suspects=suspects, **tests).prompt


def test_code_that_fits_in_the_prompt_costs_no_test_run(make_tree):
    tree = make_tree(CALC)
    task = Task("Fix it.", tree, tree, **failing("test_calc.py::test_whole"))
    assert traced(task, tester=None) is task


def test_tests_that_call_little_code_get_a_short_prompt(make_tree):
    spare = "".join(f"def spare_{n}(x):\n    return total([x, {n}])\n\n\n" for n in range(3000))
    tree, tests = make_tree(CALC | {"calc.py": CALC["calc.py"] + spare}), failing("test_calc.py::test_whole")
    goal = "Mend total and each spare."
    blind, seeing = (Attempt(tree, goal=goal, suspects=seen, **tests).prompt for seen in ({}, {"calc.py": {0: 1.0}}))
    assert "prices[:-1]" in seeing and len(seeing) < len(blind) / 2


def test_a_retry_does_not_send_all_of_a_large_file_that_it_changed(make_tree):
    spare = "".join(f"def spare_{n}(x):\n    return x + {n}\n\n\n" for n in range(1200))
    base, tree = (make_tree(CALC | {"calc.py": text + spare}) for text in (BROKEN, STILL_WRONG))
    prompt = Attempt(tree, base=base, feedback=["It fails."], **failing("test_calc.py::test_cents")).prompt
    assert "int(sum(prices))" in prompt and len(prompt) < len(spare) / 2
