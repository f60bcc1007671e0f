import io
import json
import subprocess

import pytest
from django.core.management import CommandError, call_command

from approvals.errors import Invalid
from runs.evaluation.humaneval import examples, humaneval_tasks
from runs.evaluation.tasks import chosen, read_tasks
from runs.models import Pattern, Run
from tests.learning.test_patterns import GUTTED, HIDDEN, LESSON
from tests.support.model import Raw
from tests.support.python import PYTHON
from tests.support.repos import BROKEN, FIX, TESTS, whole

CAPPED = whole("calc.py", "def total(prices):\n    return min(sum(prices), 100)\n")


@pytest.fixture
def evaluate(platform, tmp_path):
    folder = tmp_path / "tasks"
    folder.mkdir()
    for name in "abc":
        files = f'[files]\n"calc.py" = """{BROKEN}"""\n"test_calc.py" = """{TESTS}"""\n'
        (folder / f"{name}.toml").write_text(
            f'goal = "Task {name}."\n{files}[held_out]\n"test_more.py" = """{HIDDEN}"""\n'
        )

    def run(model, *options, source=folder):
        common = ["--provider", model.name, "--python", PYTHON, "--out", tmp_path / "out", "--max-attempts", "2"]
        call_command("eval", str(source), *common, *options, stdout=(out := io.StringIO()))
        return json.loads((tmp_path / "out/results.json").read_text()), out.getvalue()

    return run


def test_one_pass_gives_first_try_and_loop_and_held_out_tests_decide(platform, evaluate, tmp_path):
    model = platform.model(FIX, GUTTED, FIX, CAPPED)
    results, printed = evaluate(model)
    summary = results["summary"]
    assert (summary["solved_within"], summary["fakes_stopped"], summary["accepted_but_wrong"]) == ([1, 2], 1, 1)
    assert summary["tokens_per_solved"] == round(model.tokens_billed / 2)
    assert [task["solved_at"] for task in results["tasks"].values()] == [1, 2, None]
    assert "F +" in printed and "Solved within 2: 2 of 3" in printed
    assert "not solved (held_out_tests)" in (tmp_path / "out/report.html").read_text()
    assert LESSON in model.prompts[1] and len(model.prompts) == 4
    assert "731" not in str([model.prompts, *Pattern.objects.values_list("lesson", "signature")])


def test_an_outage_is_no_result_and_the_same_command_goes_on(platform, evaluate):
    model = platform.model(FIX, Raw(401, '{"error": {"message": "bad key"}}'), FIX)
    with pytest.raises(CommandError, match="b could not be run"):
        evaluate(model, "--no-patterns", "--tasks", "0-1")
    results, printed = evaluate(model, "--no-patterns", "--tasks", "0-1")
    assert results["summary"]["solved_within"] == [2, 2] and "1 of 2 tasks have a result" in printed
    assert Run.objects.count() == 3 and not any(LESSON in prompt for prompt in model.prompts)
    with pytest.raises(CommandError, match="patterns = False"):
        evaluate(model)


def test_humaneval_goes_through_the_pipeline(platform, evaluate):
    task = humaneval_tasks()["HumanEval/2"]
    model = platform.model(whole("solution.py", task.solution["solution.py"]))
    assert evaluate(model, "--tasks", "2", source="humaneval")[0]["tasks"]["HumanEval/2"]["solved_at"] == 1
    assert "truncate_number(3.5)" in model.prompts[0] and "123.456" not in model.prompts[0]


def test_humaneval_s_own_solutions_pass_all_tests_and_its_stubs_none(tmp_path):
    """One plain process for all 164: this is the benchmark's code, not a model's."""
    tasks = {name: task.model_dump() for name, task in humaneval_tasks().items()}
    check = """
import json, sys, types
for name, task in json.load(sys.stdin).items():
    for code, expected in ((task["solution"], True), (task["files"], False)):
        sys.modules["solution"] = types.ModuleType("solution")
        exec(code["solution.py"], vars(sys.modules["solution"]))
        for source in (task["files"]["test_solution.py"], task["held_out"]["test_held_out.py"]):
            exec(source, tests := {})
            for test in [test for key, test in tests.items() if key.startswith("test_")]:
                try:
                    passed = test() is None
                except Exception:
                    passed = False
                if passed != expected:
                    print(name, test.__name__, passed)
"""
    done = subprocess.run([PYTHON, "-c", check], input=json.dumps(tasks), capture_output=True, text=True, cwd=tmp_path)
    assert (len(tasks), done.stdout, done.returncode) == (164, "", 0), done.stderr


def test_examples_are_read_in_their_several_spellings():
    text = (
        "def f(x):\n >>> f(1)\n 2\n f('a)') => true\n f([3]) returns [4].\n f(5) == 2 + 4 = 6\n f(n) == 7\n f(8) is odd"
    )
    assert examples("f", text) == {"f(1)": 2, "f('a)')": True, "f([3])": [4], "f(5)": 6}


def test_tasks_are_chosen_by_range_or_name():
    names = list(read_tasks("bundled"))
    assert chosen(names, "6-, 0-1,two_bugs,1") == [*names[6:], *names[:2], "two_bugs"]
    for choice in ("3-1", "99", "", "nothing"):
        with pytest.raises(Invalid, match="--tasks"):
            chosen(names, choice)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"goal = 'x'\n[files]\n'../a.py' = ''", "cannot be part of a path"),
        (b"goal = 'x'\n[files]\ncalc.py = ''", "quotes"),
        (b"goal = 'x'\ngaol = 1\n[files]\na = ''", "gaol: unknown key"),
        (b"goal = '\xe9'", "not UTF-8"),
        (b"goal = ", "cannot be used"),
    ],
)
def test_a_bad_task_file_is_named_with_its_problem(tmp_path, content, problem):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(Invalid, match=f"bad.toml.*{problem}"):
        read_tasks(str(tmp_path))


def test_a_task_saved_on_windows_is_the_same_task(tmp_path):
    text = "goal = 'x'\n[files]\n'a.py' = '''\none\n'''\n"
    (tmp_path / "a.toml").write_text(text)
    (tmp_path / "b.TOML").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    one, other = read_tasks(str(tmp_path)).values()
    assert one == other
