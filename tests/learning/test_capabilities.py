import json
import time

import pytest
from django.core.management import call_command
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from runs.actions.projects import set_policy
from runs.engine.foreground import attendance
from runs.learning import surveys
from runs.learning.definitions import definitions
from runs.learning.hooks import index_for
from runs.models import Capability, Run, Survey
from tests.support.repos import BROKEN, CALC, FIX, FIXED, GOAL, Repo, whole

MONEY = 'def format_price(cents):\n    """Cents as dollars."""\n    return f"${cents / 100:.2f}"'
MONEY += "\n\n\ndef shuffle():\n    pass\n"
REUSE = "money.py: def format_price(cents)  # Cents as dollars."
# Enough that a prompt cannot simply hold the whole repository.
PARTS = {f"parts/p{n}.py": f"def work{n}():\n" + "    print('busy')\n" * 40 for n in range(30)}


def registered(project, **where):
    rows = project.capabilities.filter(**{"state": "active"} | where)
    return dict(rows.exclude(kind="module").values_list("name", "run"))


def test_a_merge_registers_what_it_made_and_retires_what_it_removed(platform, tmp_path):
    old = "\n\ndef legacy():\n    return 1\n\n\ndef kept():\n    return 2\n"
    new = "\n\ndef kept():\n    return 2\n"
    new += '\n\ndef mean(prices):\n    """The average."""\n    return total(prices) / len(prices)\n'
    repo = Repo(tmp_path / "shop", CALC | {"calc.py": BROKEN + old})
    run = platform.build(
        repo, platform.model(whole("calc.py", FIXED + new)), "Fix total, and remove legacy.", merge="approval"
    )
    assert registered(run.project) == {"total": None, "legacy": None, "kept": None}
    platform.decide(run)
    assert registered(run.project) == {"total": run.id, "mean": run.id, "kept": None}
    assert registered(run.project, state="retired") == {"legacy": None}
    assert Capability.objects.get(name="mean").summary == "The average."
    assert not surveys.behind().exists()


def test_builder_and_planner_hear_of_what_bears_on_the_goal_and_is_not_shown_anyway(platform, tmp_path):
    repo = Repo(tmp_path / "shop", CALC | PARTS | {"lib/money.py": MONEY, "SPEC.md": "Totals are right.\n"})
    goal = "Build the application described in SPEC.md, with formatted prices."
    planner = platform.model(
        json.dumps(
            {"phases": [{"key": "one", "goal": f"{GOAL} Think of formatted prices.", "target_tests": ["test_calc.py"]}]}
        )
    )
    builder = platform.model(FIX)
    platform.build(repo, builder, goal, planner=planner.name, plan_approval=False)
    assert REUSE in planner.prompts[0] and REUSE in builder.prompts[0]
    assert "def shuffle()  " not in builder.prompts[0] and "calc.py: def total" not in builder.prompts[0]


def test_a_small_prompt_gains_nothing(platform, repo):
    model = platform.model(FIX)
    platform.build(repo, model)
    assert "Reuse" not in model.prompts[0]


@pytest.fixture
def large(tmp_path, monkeypatch):
    monkeypatch.setattr(surveys, "QUICK_SOURCES", 5)
    monkeypatch.setattr(surveys, "STEP_FILES", 7)
    return Repo(tmp_path / "large", CALC | PARTS)


def test_a_large_repository_is_indexed_beside_its_runs_and_then_by_difference(platform, large, monkeypatch):
    run = platform.build(large, platform.model(FIX))
    assert registered(run.project)["total"] == run.id and surveys.behind().exists()
    busy = platform.submit(run.project, "Another goal.")
    Run.objects.filter(pk=busy.pk).update(lease_until=attendance())
    index_for(seconds=60)
    assert "work0" not in registered(run.project)  # a worker's run comes first
    Run.objects.filter(pk=busy.pk).update(lease_until=None)
    index_for(seconds=60)
    assert len(registered(run.project)) == 31 and registered(run.project)["total"] == run.id

    large.git("rm", "-q", "parts/p0.py")
    large.commit({"lib/money.py": MONEY})
    read = []
    monkeypatch.setattr(surveys, "definitions", lambda tree, path: read.append(path) or definitions(tree, path))
    call_command("index", run.project.name)
    assert read == ["lib/money.py", "parts/p0.py"]
    assert "format_price" in registered(run.project) and "work0" not in registered(run.project)


def test_a_terminal_indexes_while_the_model_thinks(platform, large):
    indexed = []

    def slow(prompt):
        deadline = time.monotonic() + 60
        while not indexed and time.monotonic() < deadline:
            time.sleep(0.05)
        return FIX

    run = platform.submit(platform.project(large, platform.model(slow), merge="never"))
    platform.settle(run, lambda: indexed.extend(Survey.objects.exclude(indexed="")))
    assert len(registered(run.project)) == 31


def test_a_file_that_becomes_hidden_leaves_the_register(platform, tmp_path):
    project = platform.project(Repo(tmp_path / "shop", CALC | {"oracle.py": MONEY}), platform.model(FIX))
    call_command("index", project.name)
    assert "format_price" in registered(project)
    hiding = project.version.policy.model_copy(update={"hidden_tests": ["oracle.py"]})
    set_policy(platform.admin, project, project.version.setup, hiding)
    assert not Capability.objects.filter(path="oracle.py").exists()
    call_command("index", project.name)
    assert list(registered(project)) == ["total"]


def test_each_merge_has_one_follow_up_which_has_none(platform, repo):
    model = platform.model(FIX, whole("README.md", "total() adds all prices.\n"))
    run = platform.build(repo, model, follow_up="Bring the docs up to date.")
    second = platform.settle(run.follow_up)
    assert "Bring the docs up to date." in model.prompts[-1] and "which changed calc.py" in model.prompts[-1]
    assert second.state == "waiting"  # no test proves it, so a person decides
    assert platform.pending(second).submitter_name == platform.submitter.name
    assert platform.decide(second).state == "succeeded" and Run.objects.count() == 2


def test_definitions_are_public_summarised_and_without_secrets(make_tree):
    key = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    python = f'"""Money."""\n\n@cache\ndef pay(\n    amount,\n    token="{key}",\n):\n'
    python += '    """\n    Pays.\n    """\n\ndef _inner(): ...\n'
    script = "/** Adds up. */\nexport function sum(xs) {\n}\nconst local = () => 1\n"
    tree = make_tree({"src/shop/pay.py": python, "sum.js": script})
    module, pay = definitions(tree, "src/shop/pay.py")
    assert (module.name, module.summary, pay.summary) == ("shop.pay", "Money.", "Pays.")
    assert pay.signature.startswith('def pay(amount, token="MASKED_SECRET') and pay.signature.endswith('")')
    assert [(each.name, each.summary) for each in definitions(tree, "sum.js")[1:]] == [("sum", "Adds up.")]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.sampled_from([b"def f(", b"class C", b'"""', b"\n", b"  ", b"):", b"#", b"\0", b"\xff", b"@"]), max_size=30
    )
)
def test_any_bytes_give_definitions_that_can_be_stored(make_tree, parts):
    found = definitions(make_tree({"a.py": b"".join(parts)}), "a.py")
    assert len({each[:2] for each in found}) == len(found) and "\0" not in "".join(map("".join, found))
