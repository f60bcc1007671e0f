"""Replies that stray from the forms as real models' do, yet can mean only one thing."""

import pytest

from tests.support.repos import BROKEN, CALC, FIX, FIXED, STILL_WRONG, edit, whole

BUG, RIGHT = "    return sum(prices[:-1])\n", "    return sum(prices)\n"
EDIT = edit("calc.py", BUG, RIGHT)
FENCED = f"```python\n{FIXED}```\n"
COUNT = "\n\ndef count(prices):\n    return len(prices)\n"
SLIPS = {
    "a divider too many": edit("calc.py", BUG, RIGHT + "=======\n"),
    "repeated in the summary": f"{EDIT}\nTo sum up:\n\n{EDIT}",
    "shown as a diff too": f"{FIX}\ncalc.py\n```diff\n-{BUG}+{RIGHT}```\n",
    "a longer path": "/workspace/repo/" + EDIT,
    "the example's folder": "path/to/" + FIX,
    "the example's name": edit("path/to/file", BUG, RIGHT),
    "the name twice": whole("calc.py", "calc.py\n" + FIXED),
    "a function as the heading": f"### `calc.total`\n{FENCED}",
    "a bare function as the heading": f"### `total`\n{FENCED}",
    "a script for the reader": EDIT + "You can create `demo.py` to try it:\n```python\nprint(1)\n```\n",
    "all in one fence": f"````markdown\ncalc.py\n{FENCED}````\n",
    "a fence never opened": EDIT + "```\nThat fixes it.\n",
    "every form filled in": EDIT + "DELETE: none\nHANDOVER: Not needed.\n",
    "a draft in other tags": f"<thinking>\n{whole('calc.py', STILL_WRONG)}</thinking>\n{EDIT}",
    "only the SEARCH unindented": edit("calc.py", BUG.lstrip(), RIGHT),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_read_as_it_was_meant(attempt, slip):
    assert attempt(CALC, SLIPS[slip]).texts == {"calc.py": FIXED}


@pytest.mark.parametrize("rest", ["        return 0\n" + RIGHT, "    return 0\n" + RIGHT.lstrip()])
def test_either_all_lines_lack_their_indentation_or_the_first_alone(attempt, rest):
    done = attempt(CALC, edit("calc.py", BUG.lstrip(), "if not prices:\n" + rest))
    assert done.texts == {"calc.py": FIXED.replace(RIGHT, "    if not prices:\n        return 0\n" + RIGHT)}


@pytest.mark.parametrize(
    "reply",
    [
        f"{FIX}\n### rates.py\nA new module.\n```python\nVAT = 2\n```\n",
        f"```python\n# calc.py\n{FIXED}\n# rates.py\nVAT = 2\n```",
    ],
)
def test_a_second_file_is_not_lost(attempt, reply):
    assert attempt(CALC, reply).texts == {"calc.py": FIXED, "rates.py": "VAT = 2\n"}


def test_a_title_keeps_its_underline(attempt):
    assert attempt(CALC, edit("a.rst", "", "Changes\n=======\n")).texts == {"a.rst": "Changes\n=======\n"}


@pytest.mark.parametrize("head", ['"""Use:\n\n```\ntotal([1])\n```\n"""\n\n\n', 'QUOTE = \'"""\'\n\n\n'])
def test_a_fence_in_a_docstring_does_not_end_the_file(attempt, head):
    other = '"""Rates.\n"""\nVAT = 2\n'
    done = attempt({"calc.py": head + BROKEN}, whole("calc.py", head + FIXED) + whole("rates.py", other))
    assert done.texts == {"calc.py": head + FIXED, "rates.py": other}


def test_a_lone_setting_leaves_the_others_in_place(attempt):
    assert attempt({"conf.py": "A = 1\nB = 1\n"}, whole("conf.py", "B = 2\n")).texts == {"conf.py": "A = 1\nB = 2\n"}


def test_a_whole_file_resolves_a_conflict(attempt):
    conflict = f"def total(prices):\n<<<<<<< HEAD\n{BUG}=======\n{RIGHT}>>>>>>> other\n"
    assert attempt({"calc.py": conflict}, FIX).texts == {"calc.py": FIXED}


@pytest.mark.parametrize(
    ("goal", "rest"),
    [
        ("Get rid of count.", ""),
        ("Remove these:\n- mean\n- count", ""),
        ("Remove count and keep total.", ""),
        ("total drops the last price, while count is right.", COUNT),
        ("Remove the slice; count is fine.", COUNT),
        ("Do not remove count.", COUNT),
    ],
)
def test_a_function_that_is_left_out_goes_only_if_that_was_asked(attempt, goal, rest):
    assert attempt({"calc.py": BROKEN + COUNT}, FIX, goal=goal).texts == {"calc.py": FIXED + rest}


def test_a_reply_that_only_leaves_a_function_out_is_told_how_to_remove_it(attempt):
    files = {"calc.py": FIXED + COUNT + "\n\ndef first(prices):\n    return prices[0]\n"}
    assert '"Remove count."' in attempt(files, FIX).feedback
    assert attempt(files, "Remove count and first.\n" + FIX).texts == {"calc.py": FIXED}


def test_a_function_quoted_for_context_does_not_replace_its_file(attempt):
    files = CALC | {"sums.py": FIXED + COUNT}
    assert attempt(files, whole("sums.py", FIXED) + FIX).texts == {"calc.py": FIXED}
    assert attempt(files, whole("sums.py", FIXED) + whole("tally.py", COUNT)).texts["sums.py"] == FIXED
