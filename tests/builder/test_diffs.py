"""Unified diffs, which models send although they were asked for another form."""

from difflib import unified_diff

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.coding.edits.parse import parse
from runs.coding.edits.search import search_and_replace
from runs.coding.edits.source import Source
from tests.support.repos import BROKEN, CALC, FIX, FIXED, whole

HUNK = " def total(prices):\n-    return sum(prices[:-1])\n+    return sum(prices)\n"
HEADER = "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n"
CREATE = "--- /dev/null\n+++ b/rates.py\n@@ -0,0 +1 @@\n+VAT = 2\n"


def diff(text, name=""):
    return f"{name}\n```diff\n{text}```\n"


@pytest.mark.parametrize(
    "reply",
    [
        diff(f"diff --git a/calc.py b/calc.py\nindex 12ab..34cd 100644\n{HEADER}{HUNK}"),
        diff(f"--- calc.py.orig\t2020-01-01\n+++ calc.py\t2020-01-02\n@@ -90,7 +3 @@ def total\n{HUNK}\n"),
        diff(HUNK + "\\ No newline at end of file\n", "calc.py"),
        diff(HUNK.lstrip(), "Change `calc.py` like this:"),
        diff(HUNK),
        diff(HEADER + HUNK, "This does what `notes.txt` asks:"),
        diff(HEADER + HUNK) + diff(HEADER + HUNK, "To sum up:"),
        diff(HEADER + HUNK) + FIX,
        FIX + diff("+one line\n", "What changed:"),
        f"```\n{HEADER}{HUNK}```",
    ],
)
def test_a_diff_is_applied_once_however_it_is_headed(attempt, reply):
    assert attempt(CALC | {"notes.txt": "Add all prices.\n"}, reply).texts == {"calc.py": FIXED}


def test_a_diff_creates_and_deletes_and_keeps_line_ends(attempt):
    files = CALC | {"calc.py": BROKEN.replace("\n", "\r\n"), "old.py": "x = 1\n"}
    done = attempt(files, diff(f"{HEADER}{HUNK}{CREATE}--- a/old.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-x = 1\n"))
    assert done.texts == {"calc.py": FIXED.replace("\n", "\r\n"), "rates.py": "VAT = 2\n", "old.py": None}


def test_a_diff_of_another_file_counts_beside_an_edit(attempt):
    assert attempt(CALC, FIX + diff(CREATE)).texts == {"calc.py": FIXED, "rates.py": "VAT = 2\n"}


@pytest.mark.parametrize("header", ["", "--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n"])
def test_a_diff_of_a_document_is_not_written_into_it(attempt, header):
    done = attempt({"README.md": "Old\nRest\n"}, diff(f"{header}-Old\n+New\n", "README.md"))
    assert done.texts == {"README.md": "New\nRest\n"}


@pytest.mark.parametrize("name", ["fix.patch", "expected.txt"])
def test_a_diff_may_be_what_a_file_holds(attempt, name):
    assert attempt(CALC, diff(HEADER + HUNK, name)).texts == {name: HEADER + HUNK}
    assert attempt(CALC, whole(name, HEADER + HUNK)).texts == {name: HEADER + HUNK}


def test_a_diff_beside_a_request_is_a_quotation(attempt):
    done = attempt(CALC, diff(CREATE, "I tried:") + "READ: calc.py", FIX)
    assert done.texts == {"calc.py": FIXED}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"{CREATE}{HEADER}-a\n+b\n", "does not match calc.py"),
        (f"{HEADER}+x = 1\n", "no unchanged line"),
        (HEADER.replace("b/calc", "b/sums") + HUNK, "cannot rename calc.py"),
        (f"diff --git a/calc.py b/calc.py\nold mode 100644\nnew mode 100755\n{HEADER}{HUNK}", "only the text"),
    ],
)
def test_a_diff_that_cannot_be_applied_whole_is_refused(attempt, text, said):
    assert said in attempt(CALC, diff(text)).feedback


@given(st.lists(st.sampled_from(["keep", "keep", "keep", "drop", "add"]), max_size=40), st.data())
def test_any_diff_gives_the_file_that_it_was_made_from(steps, data):
    starts = st.sampled_from(["", "    ", "-- ", "++ ", "@@ ", "index 1..2 "])
    lines = [(step, f"{data.draw(starts)}line {n};") for n, step in enumerate([*steps, "keep"])]
    old, new = ([line for step, line in lines if step != other] for other in ("add", "drop"))
    text = "\n".join(unified_diff(old, new, "a/f.sql", "b/f.sql", lineterm="", n=data.draw(st.integers(1, 3))))
    source = Source.of("\n".join(old).encode())
    for edit in parse(diff(text + "\n"), "f.sql".__eq__).edits:
        assert edit.path == "f.sql"
        source = search_and_replace(edit.path, source, edit.body)
    assert list(source.lines) == new
