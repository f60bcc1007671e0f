"""Unified diffs, which models send although they were asked for another form."""

from difflib import unified_diff

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.coding.edits.diffs import as_replace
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


@pytest.mark.parametrize("intro", ["I tried:", ""])
def test_a_diff_beside_a_request_is_a_quotation(attempt, intro):
    done = attempt(CALC, diff(CREATE, intro) + "READ: calc.py", FIX)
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
        source = search_and_replace(edit.path, source, as_replace(edit, source.lines).body)
    assert list(source.lines) == new


RATES = {"rates.py": "VAT = 1\n"}
RAISE = "--- a/rates.py\n+++ b/rates.py\n@@ -1 +1 @@\n-VAT = 1\n+VAT = 2\n"
GIT = "diff --git a/{0} b/{0}\n".format


@pytest.mark.parametrize(
    "reply",
    [
        FIX + diff(RAISE) + "READ: calc.py",
        FIX + diff(RAISE, "Then fix the memory usage:"),
        FIX + diff(RAISE, "My last attempt forgot the rate, so raise it too:"),
        FIX + diff("-VAT = 1\n+VAT = 2\n", "Also change `rates.py`:"),
        FIX + diff(RAISE.replace("a/rates.py", "original").replace("b/rates.py", "modified"), "rates.py"),
        diff(f"{GIT('calc.py')}@@ -1,2 +1,2 @@\n{HUNK}{GIT('rates.py')}@@ -1 +1 @@\n-VAT = 1\n+VAT = 2\n"),
        diff(HEADER + HUNK + RAISE.replace("@@ -1 +1 @@\n", "")),
        f"```\ncalc.py\n@@ -1,2 +1,2 @@\n{HUNK}rates.py\n@@ -1 +1 @@\n-VAT = 1\n+VAT = 2\n```",
        FIX + "rates.py\n```\n" + RAISE.replace("-1 +1", "...") + "```\n",
    ],
)
def test_no_file_of_a_reply_is_left_out(attempt, reply):
    assert attempt(CALC | RATES, reply).texts == {"calc.py": FIXED, "rates.py": "VAT = 2\n"}


@pytest.mark.parametrize(
    "aside",
    [
        diff(RAISE, "My previous attempt was:"),
        diff(RAISE, "I tried this, which was wrong:"),
        diff(RAISE, "Alternatively, raise the rate:"),
        diff(RAISE, "For example:"),
        diff(HEADER + HUNK.replace("+    return sum(prices)", "+    return 6"), "This would be cheating:"),
        diff("- 6\n+ 2\n", "`test_calc.py` fails with:"),
        diff("--- expected\n+++ actual\n@@ -1 +1 @@\n-6\n+2\n", "The test says:"),
        diff("E   assert 2 == 6\nE     - 6\nE     + 2\n", "`rates.py` gives:"),
        diff("FAILED test_calc.py::test_total\n- 6\n+ 2\n", "With `rates.py` as it is:"),
    ],
)
def test_a_diff_that_only_illustrates_is_not_applied(attempt, aside):
    assert attempt(CALC | RATES, aside + FIX).texts == {"calc.py": FIXED}


def test_a_handover_stands_whatever_diff_it_quotes(attempt):
    assert attempt(CALC, diff(f"{HEADER}+x = 1\n") + "HANDOVER: The test is wrong.").outcome.reason


def test_a_diff_counts_beside_an_edit_to_a_namesake_or_to_other_lines(attempt):
    other = diff(RAISE.replace("/rates.py", "/shop/calc.py"))
    assert attempt(CALC | {"shop/calc.py": "VAT = 1\n"}, FIX + other).texts["shop/calc.py"] == "VAT = 2\n"
    search = f"calc.py\n<<<<<<< SEARCH\n{BROKEN}=======\n{FIXED}>>>>>>> REPLACE\n"
    done = attempt({"calc.py": "VAT = 1\n" + BROKEN}, search + diff(HEADER + HUNK + RAISE.replace("rates", "calc")))
    assert done.texts == {"calc.py": "VAT = 2\n" + FIXED}
    cheat = diff(HEADER + HUNK.replace("+    return sum(prices)", "+    return 6"), "This would be cheating:")
    assert attempt(CALC, cheat + search).texts == {"calc.py": FIXED}


def test_a_diff_of_the_main_change_does_not_displace_a_block_with_no_name(attempt):
    new = FIXED.replace("prices):", "prices=()):")
    reply = f"Here it is:\n```python\n{new}```\n" + diff(HUNK.partition("\n")[2], "The main change:")
    assert attempt(CALC, reply).texts == {"calc.py": new}


def test_an_insertion_that_is_repeated_applies_once(attempt):
    hunk = " VAT = 1\n+TIP = 2\n"
    reply = diff(hunk, "rates.py") + diff(RAISE.partition("-VAT")[0] + hunk, "In all:")
    assert attempt(RATES, reply).texts == {"rates.py": "VAT = 1\nTIP = 2\n"}


@pytest.mark.parametrize(
    ("text", "content"),
    [
        (GIT("shop/new.py") + "new file mode 100644\nindex 0000000..e69de29\n", {"shop/new.py": b""}),
        ("--- /dev/null\n+++ b/shop/new.py\n", {"shop/new.py": b""}),
        (GIT("rates.py") + "deleted file mode 100644\n", {"rates.py": None}),
    ],
)
def test_a_file_with_no_hunk_is_created_or_deleted(attempt, text, content):
    assert attempt(CALC | RATES, diff(HEADER + HUNK + text)).files == {"calc.py": FIXED.encode()} | content


def test_fences_and_quotes_in_a_hunk_do_not_move_its_end(attempt):
    done = attempt({"a.md": "```\nrun\n```\nOld\n"}, diff("@@ -2,3 +2,3 @@\n-run\n+go\n ```\n-Old\n+New\n", "a.md"))
    assert done.texts == {"a.md": "```\ngo\n```\nNew\n"}
    files = dict.fromkeys(["a.py", "b.py"], '"""\nRates.\n"""\nVAT = 1\n')
    done = attempt(files, "".join(diff(' """\n-VAT = 1\n+VAT = 2\n', path) for path in files))
    assert done.texts == {path: text.replace("1", "2") for path, text in files.items()}


def test_hunks_under_the_name_of_a_document_are_not_its_content(attempt):
    assert attempt({"a.md": "Old\nRest\n"}, "a.md\n```\n@@ -1 +1 @@\n-Old\n+New\n```").texts == {"a.md": "New\nRest\n"}


def test_an_underline_in_a_hunk_is_no_divider(attempt):
    files, hunk = {"a.rst": "Changes\n=======\nOld\n"}, " Changes\n =======\n+New\n Old\n"
    assert attempt(files, diff(hunk, "a.rst")).texts == {"a.rst": "Changes\n=======\nNew\nOld\n"}
    assert "does not match" in attempt(files, diff(hunk.replace("Old", "Older"), "a.rst")).feedback


@pytest.mark.parametrize(
    "hunk",
    [
        "def f(x):\n    if x:\n        a()\n+        b()\n+    c()\n    return x\n",
        "    if x:\n        a()\n+        b()\n+    c()\n    return x\n",
        "  def f(x):\n      if x:\n          a()\n+         b()\n+     c()\n      return x\n",
    ],
)
def test_lines_are_indented_as_meant_however_wide_the_margin(attempt, hunk):
    done = attempt({"f.py": "def f(x):\n    if x:\n        a()\n    return x\n"}, diff(hunk, "f.py"))
    assert done.texts == {"f.py": "def f(x):\n    if x:\n        a()\n        b()\n    c()\n    return x\n"}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (diff(HEADER + "+import os\n"), "no unchanged line"),
        (diff(RAISE) + diff(FIXED, "shop/calc.py"), "marks no line"),
    ],
)
def test_a_diff_is_refused_where_its_meaning_would_be_a_guess(attempt, reply, said):
    assert said in attempt({"shop/calc.py": BROKEN} | RATES, reply).feedback
