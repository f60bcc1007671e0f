import json
import re
import statistics

import pytest

from runs.coding.builder import LOOKUP_TURNS, brief
from runs.coding.secrets import MASK
from runs.llm.tokens import estimate_tokens
from sandbox.git.tree import LINK, Change, Tree
from tests.builder.support import Attempt, failing
from tests.support.repos import BROKEN, CALC, FIX, FIXED, GOAL, STILL_WRONG, edit, whole

WHOLE = failing("test_calc.py::test_whole")
KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0" * 2
HIDDEN = {"test_hidden.py": "from calc import total\n\n\ndef test_more():\n    assert total([7001]) == 7001\n"}


def filler(count):
    return "".join(f"def other{n}(x):\n    return x + {n}\n\n\n" for n in range(count))


def test_a_small_task_takes_a_small_request(make_tree):
    done = Attempt(make_tree(CALC), FIX, goal=GOAL, failures="assert 2 == 6", **WHOLE)
    assert all(text in done.prompt for text in (GOAL, BROKEN, CALC["test_calc.py"], "assert 2 == 6"))
    assert len(json.dumps(done.calls[0])) < 1200


def test_a_retry_starts_as_the_first_prompt_did_and_says_what_happened(make_tree):
    tree, wrong = make_tree(CALC), make_tree(CALC | {"calc.py": STILL_WRONG})
    first = Attempt(tree, **WHOLE).prompt
    second = Attempt(tree, discarded=wrong, feedback=["assert 1 == 1.5"], **WHOLE).prompt
    assert second.startswith(first)
    assert "+    return int(sum(prices))" in second
    assert "assert 1 == 1.5" in second


def test_candidates_are_asked_for_different_approaches(make_tree):
    assert len({Attempt(make_tree(CALC), approach=n).prompt for n in range(5)}) == 5


@pytest.mark.parametrize("window", [1000, 4000, 100_000])
def test_names_are_followed_through_packages_into_a_large_file(make_tree, window):
    files = {
        "tests/test_shop.py": "import shop\n\n\ndef test_bill():\n    assert shop.bill([1]) == 1\n",
        "src/shop/__init__.py": "from .billing import make_bill as bill\n",
        "src/shop/billing.py": "from . import sums\n\n\ndef make_bill(items):\n    return sums.total(items)\n",
        "src/shop/sums.py": filler(900) + BROKEN + filler(900),
    }
    prompt = Attempt(make_tree(files), window=window, **failing("tests/test_shop.py::test_bill")).prompt
    assert BROKEN in prompt
    assert estimate_tokens(prompt) < 1000


def test_a_frame_deep_in_a_huge_function_is_shown_within_the_window(make_tree):
    code = "def total(prices):\n" + "".join(f"    step{n} = {'1 + ' * 30}1\n" for n in range(3000))
    tests = failing("test_calc.py::test_whole", frames=[("calc.py", 2002)])
    prompt = Attempt(make_tree(CALC | {"calc.py": code}), window=2000, failures="E" * 50_000, **tests).prompt
    assert "step2000 = " in prompt
    assert estimate_tokens(prompt) <= 2000


@pytest.mark.parametrize(
    ("test", "text", "code"),
    [
        ("test/a.test.js", "const { total } = require('../lib/sums');\ntest('adds', () => total());\n", "lib/sums.js"),
        ("pkg/sums_test.go", "func TestAdds(t *testing.T) {\n\ttotal()\n}\n", "pkg/sums.go"),
        ("tests/adds.rs", "fn adds() {\n    total();\n}\n", "src/sums.rs"),
    ],
)
def test_other_languages_have_a_trail_too(make_tree, test, text, code):
    tree = make_tree({test: text, code: "function total() {\n  return 41;\n}\n", "other.js": "unrelated()\n"})
    prompt = Attempt(tree, **failing(f"{test}::adds")).prompt
    assert "return 41" in prompt
    assert "unrelated" not in prompt


def test_with_no_failing_test_the_words_of_the_goal_find_the_code(make_tree):
    files = {f"app/m{n}.py": filler(3) for n in range(30)} | {"app/money.py": "def apply_discount(x):\n    return x\n"}
    prompt = Attempt(make_tree(files), goal="Discounts must never be negative.", needs_tests=True).prompt
    assert "def apply_discount" in prompt
    assert "other1" not in prompt


def test_where_the_trail_suffices_nothing_visits_every_file(make_tree, monkeypatch):
    tree = make_tree(CALC)
    monkeypatch.delattr(Tree, "grep")
    monkeypatch.delattr(Tree, "entries")
    assert Attempt(tree, FIX, goal=GOAL + " See math.fsum, e.g. here.", **WHOLE).texts == {"calc.py": FIXED}


@pytest.mark.parametrize("targets", [["test_part1.py::test_part"], []])
def test_a_phase_is_not_drowned_by_its_siblings(make_tree, targets):
    tree = make_tree({f"test_part{n}.py": f"def test_part():\n    from part{n} import value\n" for n in range(40)})
    tests = failing(*(f"test_part{n}.py::test_part" for n in range(40))) | {"targets": targets}
    prompt = Attempt(tree, goal="Write part1.py now.", **tests).prompt
    assert "from part1 import" in prompt
    assert statistics.multimode(re.findall(r"part(\d+)", prompt)) == ["1"]


def test_hidden_tests_appear_nowhere(make_tree, tmp_path):
    (tmp_path / "site/calc").mkdir(parents=True)
    (tmp_path / "site/calc/test_hidden.py").write_text(HIDDEN["test_hidden.py"])
    tree = make_tree(CALC | HIDDEN).with_changes([Change("link.py", None, b"test_hidden.py", LINK)])
    requests = "READ: test_hidden.py\nREAD: ./test_hidden.py:1-9\nREAD: link.py\nREAD: calc/test_hidden.py\nFIND: 700"
    probe = edit("test_hidden.py", "def test_more():\nx\n", "")
    fields = {"goal": "See test_hidden.py.", "hidden_tests": ["/test_hidden.py"], "site_packages": [tmp_path / "site"]}
    done = Attempt(tree, requests, probe, **fields, **failing("test_hidden.py::test_more"))
    assert len(done.calls) == 2
    assert "7001" not in done.prompt + done.feedback + brief(done.task)


def test_the_builder_can_read_and_search_the_repository_and_its_dependencies(make_tree, tmp_path):
    (tmp_path / "site/lib").mkdir(parents=True)
    (tmp_path / "site/lib/core.py").write_text("def shiny():\n    return 99\n")
    requests = "READ: big.py:401-402\nFIND: other777\nFIND: def shiny in lib\nREAD: lib/core.py\nREAD: lib"
    done = Attempt(make_tree(CALC | {"big.py": filler(900)}), requests, FIX, site_packages=[tmp_path / "site"])
    for text in (
        "def other100(",
        "big.py:3109: def other777",
        "lib/core.py:1: def shiny",
        "return 99",
        "holds: core.py",
    ):
        assert text in done.answer
    assert "other101" not in done.answer
    assert done.texts == {"calc.py": FIXED}


def test_nothing_outside_site_packages_can_be_read(make_tree, tmp_path):
    site, outside = tmp_path / "site", tmp_path / "outside.py"
    site.mkdir()
    outside.write_text("private = 4711\n")
    (site / "link.py").symlink_to(outside)
    (site / "up").symlink_to(tmp_path)
    names = ["../outside.py", outside, "link.py", "up/outside.py", "up", "\0"]
    requests = "".join(f"READ: {name}\n" for name in names) + "FIND: private\nFIND: private in up"
    done = Attempt(make_tree(CALC), requests, FIX, site_packages=[site])
    assert done.answer.count("There is no text file") == len(names)
    assert "4711" not in done.answer


def test_looking_up_is_bounded_in_turns_and_by_the_window(make_tree):
    tree = make_tree({"big.py": filler(5000)})
    endless = Attempt(tree, *(f"READ: big.py:{n}-{n}" for n in range(1, 20)))
    assert len(endless.calls) == LOOKUP_TURNS + 1
    assert "made no edit" in endless.feedback
    assert len(Attempt(tree, "READ: big.py:1-2").calls) == 2
    assert estimate_tokens(Attempt(tree, "READ: big.py", "READ: big.py:9-9999", FIX, window=2000).prompt) <= 2000


def test_a_secret_is_masked_and_comes_back_only_into_its_own_file(attempt):
    files = {"conf.py": f"TOKEN = '{KEY}'\nRETRIES = 1\n"}
    looked = attempt(
        files, "READ: conf.py\nFIND: TOKEN\nFIND: ghp_a1", edit("conf.py", "RETRIES = 1\nx\n", ""), failures=KEY
    )
    assert KEY not in looked.prompt + looked.feedback
    assert "ghp_a1\nNot found" in looked.answer
    line = f"TOKEN = '{MASK.search(looked.prompt)[0]}'"
    for reply in (whole("conf.py", f"{line}  # mine\n"), edit("conf.py", f"{line}\n", f"{line}  # mine\n")):
        assert attempt(files, reply).texts["conf.py"].startswith(f"TOKEN = '{KEY}'  # mine\n")
    assert KEY not in attempt(files, whole("copy.py", f"{line}\n")).texts["copy.py"]


def test_an_outside_agent_is_told_the_task_without_reply_forms(make_tree):
    text = brief(Attempt(make_tree(CALC), goal="{{ 7 * 7 }}", failures="assert 2 == 6", notes=["Be brief."]).task)
    assert all(part in text for part in ("{{ 7 * 7 }}", "assert 2 == 6", "Be brief."))
    assert "SEARCH" not in text
