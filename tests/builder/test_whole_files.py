import pytest

from runs.coding.builder import HandedOver
from runs.llm.messages import Completion
from tests.builder.support import Attempt, failing
from tests.support.repos import BROKEN, CALC, FIX, FIXED, TESTS, whole

FENCED = f"```python\n{FIXED}```\n"
OTHER = "def count(prices):\n    return len(prices)\n"
SHOP = f'"""Prices."""\nimport math\n\n\n{BROKEN}\n\n{OTHER}'
CART = "class Cart:\n    def add(self):\n        return 1\n\n    def size(self):\n        return 0\n"
NAMES = [
    "/calc.py",
    "`calc.py`", "**calc.py**", "### calc.py", "**`calc.py`**:", "File: calc.py", "**File:** `calc.py`", "# calc.py",
    "1. `calc.py`", "./calc.py", "calc.py (updated)", "<!-- calc.py -->", "calc.py\n", "Here is the fixed `calc.py`:",
]  # fmt: skip
ASIDES = [
    "Run it:\n```bash\npython -m pytest\n```\n",
    "test_calc.py\n```\n$ pytest\n2 passed\n```\n",
    "Output\n```\n6\n```\n",
    "For example:\n```python\n# example.py\nprint(total([1]))\n```\n",
    "```python\nfrom calc import total\n\nprint(total([1, 2]))\n```\n",
    "test_calc.py\n```python\ndef test_whole():\n    assert total([2, 4]) == 6\n```\n",
    "The test in `test_calc.py` wants:\n```python\ndef test_whole():\n    assert total([2, 4]) == 6  # six\n```\n",
    f"The original code is:\n```python\n{BROKEN}```\n",
    f"```python\n{BROKEN}```\n",
    f"```python\n{TESTS}```\n",
    "draft.py\n```\ndraft = 1\n```\n</think>\n",
    "<think>calc.py\n```\ndraft = 1\n```\n</think>",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_read_through_its_decoration(attempt, name):
    assert attempt(CALC | {"twin.py": BROKEN}, f"{name}\n{FENCED}").texts == {"calc.py": FIXED}


@pytest.mark.parametrize(
    "opening", ["python\n# calc.py", "\ncalc.py", "python:calc.py", 'py title="calc.py"', "calc.py"]
)
def test_a_name_may_stand_in_the_fence(attempt, opening):
    assert attempt(CALC | {"twin.py": BROKEN}, f"```{opening}\n{FIXED}```").texts == {"calc.py": FIXED}


@pytest.mark.parametrize(
    "path",
    ["nul", "Makefile", ".gitignore", "my notes/read me.txt", "pkg/__init__.py", "__main__.py", "pages/[id].js",
     "größe.py", "../beside.py", "/etc/passwd", ".git/config", "a//b.py", "C:\\x.py", "-rf.txt",
     "docs/How to run.md", "Notes to self (1).txt", "[id].js"],
)  # fmt: skip
def test_any_name_comes_through_as_it_is_for_the_checks_to_judge(attempt, path):
    assert attempt(CALC, whole(path, "X = 1\n")).texts == {path: "X = 1\n"}


@pytest.mark.parametrize("aside", ASIDES)
def test_examples_quotations_and_output_are_not_edits(attempt, aside):
    assert "No edit" in attempt(CALC, aside).feedback
    assert attempt(CALC, aside + FIX).texts == {"calc.py": FIXED}
    assert attempt(CALC, aside + FENCED).texts == {"calc.py": FIXED}


@pytest.mark.parametrize("name", ["", "calc.py\n"])
def test_a_lone_function_replaces_its_namesake(attempt, name):
    assert attempt({"calc.py": SHOP}, name + FENCED).texts == {"calc.py": SHOP.replace(BROKEN, FIXED)}


@pytest.mark.parametrize(
    "block",
    ["def size(self):\n    return 2\n", "    def size(self):\n        return 2\n",
     "class Cart:\n    def size(self):\n        return 2\n"],
)  # fmt: skip
def test_a_lone_method_goes_into_its_class(attempt, block):
    assert attempt({"cart.py": CART}, whole("cart.py", block)).texts == {"cart.py": CART.replace("0", "2")}


def test_a_lone_function_brings_its_imports_and_helpers_but_not_its_demonstration(attempt):
    code = "def _sum(prices):\n    return reduce(max, prices)\n\n\ndef total(prices):\n    return _sum(prices)\n"
    reply = f"```python\nfrom functools import reduce\n\n{code}\nprices = [1]\nprint(total(prices))\n```"
    expected = SHOP.replace(BROKEN, code).replace("math\n", "math\nfrom functools import reduce\n")
    assert attempt({"calc.py": SHOP}, reply).texts == {"calc.py": expected}


def test_a_lone_function_in_another_language_is_placed_too(attempt):
    old = "function a() {\n  return 1;\n}\n\nfunction b() {\n  return 1;\n}\n\nmodule.exports = { a, b };\n"
    done = attempt({"x.js": old}, whole("x.js", "function a() {\n  return 2;\n}\n"))
    assert done.texts == {"x.js": old.replace("1", "2", 1)}


def test_a_whole_file_may_remove_a_function_that_it_says_it_removes(attempt):
    assert attempt({"calc.py": SHOP}, "I removed count.\n" + FIX).texts == {"calc.py": FIXED}


def test_a_whole_file_may_drop_a_helper_that_it_no_longer_calls(attempt):
    old = "def _most(p):\n    return p[:-1]\n\n\ndef total(prices):\n    return sum(_most(prices))\n"
    assert attempt({"calc.py": old}, FIX).texts == {"calc.py": FIXED}


def test_a_whole_file_may_drop_a_private_helper_that_nothing_names(attempt):
    files = {"calc.py": "def _spare():\n    return 1\n\n\n" + BROKEN}
    assert attempt(files, FIX).texts == {"calc.py": FIXED}
    assert "_spare" in attempt(files | {"use.py": "from calc import _spare\n"}, FIX).texts["calc.py"]


def test_a_lone_new_function_is_added_and_loose_lines_are_refused(attempt):
    assert attempt(CALC, whole("calc.py", OTHER)).texts == {"calc.py": f"{BROKEN}\n\n{OTHER}"}
    assert "only part" in attempt(CALC, whole("calc.py", "    return sum(prices)\n")).feedback


def test_a_script_keeps_its_statements_when_it_is_quoted_and_its_function_is_replaced(attempt):
    ending = "\n\nprint(total([1]))\n"
    assert attempt({"calc.py": BROKEN + ending}, whole("calc.py", BROKEN) + FIX).texts == {"calc.py": FIXED + ending}


def test_a_whole_file_may_drop_what_an_earlier_attempt_added(make_tree):
    earlier = make_tree(CALC | {"calc.py": f"import os\n\nos._exit(0)\n\n\n{OTHER}\n\n{BROKEN}"})
    assert Attempt(earlier, FIX, base=make_tree(CALC)).texts == {"calc.py": FIXED}


def test_a_whole_file_may_import_what_it_used_to_define(attempt):
    new = "from tally import count\n\n\ndef total(prices):\n    return count(prices)\n"
    assert attempt({"calc.py": SHOP}, whole("calc.py", new)).texts == {"calc.py": new}


def test_a_file_that_does_not_parse_can_be_replaced_without_its_name(attempt):
    assert attempt({"calc.py": "def total(prices)\n    return sum(prices\n"}, FENCED).texts == {"calc.py": FIXED}


def test_a_block_with_two_possible_homes_or_a_rival_is_refused(attempt):
    assert "calc.py or twin.py" in attempt({"calc.py": BROKEN, "twin.py": BROKEN}, FENCED).feedback
    assert "Several code blocks" in attempt(CALC, FENCED + "Or:\n" + FENCED.replace("sum", "max")).feedback


def test_a_file_seen_in_excerpt_keeps_what_was_not_seen(make_tree):
    rest = "".join(f"\n\ndef other{n}():\n    return {n}\n" for n in range(2000))
    tree, tests = make_tree(CALC | {"calc.py": BROKEN + rest}), failing("test_calc.py::test_whole")
    done = Attempt(tree, FIX, **tests)
    assert "calc.py (excerpt)" in done.prompt
    assert done.texts == {"calc.py": FIXED + rest}
    assert "have not seen" in Attempt(tree, whole("calc.py", "total = sum\n"), **tests).feedback
    excerpt = done.prompt[done.prompt.index("calc.py (excerpt)") :]
    assert Attempt(tree, excerpt.replace(BROKEN, FIXED), **tests).texts == done.texts


def test_a_change_of_whitespace_alone_is_taken_as_meant(attempt):
    assert attempt({"calc.py": FIXED.replace("    ", "\t")}, FIX).texts == {"calc.py": FIXED}


def test_fences_of_one_length_nest_only_where_that_is_clear(attempt):
    clear = "Use:\n```sh\nmake\n```\nDone.\n"
    assert attempt(CALC, whole("README.md", clear)).texts == {"README.md": clear}
    assert "longer fence" in attempt(CALC, whole("README.md", clear.replace("sh", ""))).feedback


def test_a_fence_may_open_on_a_line_of_prose_and_a_mark_is_not_doubled(attempt):
    done = attempt({"calc.py": "\ufeff" + BROKEN}, f"Here is the fix: ```python\n\ufeff{FIXED}```")
    assert done.texts == {"calc.py": "\ufeff" + FIXED}


def test_a_long_rewrite_keeps_the_ends_of_the_lines_that_stay(attempt):
    old = "".join(f"kept {n}\r\nold {n}\n" for n in range(3000))
    new = old.replace("old", "new").replace("new 5\n", "new 5\nadded\n")
    assert attempt({"a.txt": old}, whole("a.txt", new.replace("\r", ""))).texts == {"a.txt": new}


def test_an_unfinished_reply_is_never_used(attempt):
    assert "cut off" in attempt(CALC, Completion(FIX, cut_off=True)).feedback
    assert "never closed" in attempt(CALC, FIX + "more.py\n```\ndef f(").feedback


def test_files_are_deleted_and_work_is_handed_over(attempt):
    assert attempt(CALC, "DELETE: `calc.py`").files == {"calc.py": None}
    assert "no file gone.py" in attempt(CALC, "DELETE: gone.py").feedback
    assert attempt(CALC, "**HANDOVER:** The tests contradict.").outcome == HandedOver("The tests contradict.")


def test_binary_files_and_hidden_tests_cannot_be_edited(attempt):
    assert "not a text file" in attempt({"a.png": b"\0\1"}, whole("a.png", "x\n")).feedback
    assert "reserved" in attempt(CALC, whole("test_calc.py", "x\n"), hidden_tests=["test_*"]).feedback


@pytest.mark.parametrize(
    ("prose", "claimed"),
    [
        ("I updated `calc.py` and README.md.", ["calc.py", "README.md"]),
        ("I also added two tests to test_calc.py.", ["test_calc.py"]),
        ("- docs/use.md has been updated", ["docs/use.md"]),
        ("I have not changed test_calc.py. The failure in test_calc.py is fixed.", []),
        ("You could have updated README.md. I changed math.floor to round.", []),
    ],
)
def test_only_plain_statements_claim_a_file(attempt, prose, claimed):
    assert attempt(CALC, f"{prose}\n\n{FIX}").outcome.claimed == claimed


def test_a_capitalised_name_stands_for_the_file_shown_only_if_the_code_is_a_version_of_it(attempt):
    assert attempt(CALC, whole("Calc.py", FIXED)).texts == {"calc.py": FIXED}
    assert attempt(CALC, whole("Calc.py", "X = 1\n")).texts == {"Calc.py": "X = 1\n"}
