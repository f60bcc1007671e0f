import pytest

from tests.builder.support import Attempt
from tests.support.repos import BROKEN, CALC, FIXED, STILL_WRONG, edit, whole

BUG, RIGHT = "    return sum(prices[:-1])\n", "    return sum(prices)\n"
FIX = edit("calc.py", BUG, RIGHT)
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "mixed ends": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "trailing space": lambda text: text.replace(":\n", ":  \n").encode(),
}


@pytest.mark.parametrize("reply", [FIX, edit("calc.py", BROKEN, FIXED), whole("calc.py", FIXED), f"```\n{FIXED}```"])
@pytest.mark.parametrize("way", SAVED)
def test_every_form_keeps_the_way_a_file_was_saved(attempt, way, reply):
    assert attempt({"calc.py": SAVED[way](BROKEN)}, reply).files == {"calc.py": SAVED[way](FIXED)}


def test_new_text_is_written_in_the_declared_encoding(attempt):
    files = {"a.py": "# coding: latin-1\nNAME = 'Müller'\n".encode("latin-1")}
    done = attempt(files, edit("a.py", "NAME = 'Müller'\n", "NAME = 'Möller'\n"))
    assert "Müller" in done.prompt
    assert done.files["a.py"] == b"# coding: latin-1\nNAME = 'M\xf6ller'\n"
    assert "has no '\\u20ac'" in attempt(files, edit("a.py", "NAME = 'Müller'\n", "NAME = '€'\n")).feedback


def test_bytes_of_no_known_encoding_survive_on_a_changed_line(attempt):
    done = attempt({"a.txt": b"caf\xe9 1\n"}, whole("a.txt", "caf<byte:e9> 2\n"))
    assert "caf<byte:e9> 1" in done.prompt
    assert done.files == {"a.txt": b"caf\xe9 2\n"}


@pytest.mark.parametrize(
    ("search", "replacement"),
    [
        ("if a:\n    return 1\n", "if a:\n    if b:\n        return 2\n"),
        ("  if a:\n    return 1\n", "  if a:\n    if b:\n      return 2\n"),
        ("\tif a :\n\n\t\treturn 1  \n", "\tif a :\n\n\t\tif b:\n\t\t\treturn 2\n"),
    ],
)
def test_a_replacement_is_indented_as_its_search_had_to_be(attempt, search, replacement):
    done = attempt({"f.py": "def f():\n    if a:\n        return 1\n"}, edit("f.py", search, replacement))
    assert done.texts == {"f.py": "def f():\n    if a:\n        if b:\n            return 2\n"}


def test_blank_lines_that_the_search_leaves_out_stay(attempt):
    done = attempt({"f.py": "a = 1\n\nb = 2\n"}, edit("f.py", "a = 1\nb = 2\n", "a = 1\nb = 3\n"))
    assert done.texts == {"f.py": "a = 1\n\nb = 3\n"}


def test_part_of_a_line_matches_but_part_of_a_word_does_not(attempt):
    assert attempt(CALC, edit("calc.py", "prices[:-1]\n", "prices\n")).texts == {"calc.py": FIXED}
    assert "does not match" in attempt(CALC, edit("calc.py", "rices[:-1]\n", "rices\n")).feedback


def test_an_ambiguous_search_is_refused_with_its_places(attempt):
    assert "calc.py:2, calc.py:4" in attempt({"calc.py": BROKEN + "def other(prices):\n" + BUG}, FIX).feedback


def test_one_bad_edit_stops_all_and_shows_the_closest_lines(attempt):
    bad = edit("calc.py", "def total(prices):\n    return 0\n", "")
    feedback = attempt(CALC, whole("new.py", "X = 1\n") + bad).feedback
    assert "No edit was applied" in feedback
    assert BUG in feedback


def test_edits_to_one_file_build_on_each_other_and_need_its_name_once(attempt):
    reply = FIX + edit("", RIGHT, "    return float(sum(prices))\n")
    assert "float(sum(prices))" in attempt(CALC, reply).texts["calc.py"]


def test_the_divider_is_the_one_that_gives_the_longest_match(attempt):
    done = attempt({"a.rst": "Title\n=======\nold\n"}, edit("a.rst", "Title\n=======\nold\n", "Name\n=======\nnew\n"))
    assert done.texts == {"a.rst": "Name\n=======\nnew\n"}


@pytest.mark.parametrize("text", [FIX, "```\ncode\n```\n", ">>>>>>> REPLACE\n", "<<<<<<< HEAD\nDELETE: calc.py\n"])
def test_markers_and_fences_can_be_content(attempt, text):
    assert attempt(CALC, edit("doc.md", "", text)).texts == {"doc.md": text}
    assert attempt(CALC, f"doc.md\n````\nIntro\n{text}````\n").texts == {"doc.md": "Intro\n" + text}
    assert attempt({"doc.md": f"a\n{text}"}, edit("doc.md", f"a\n{text}", f"b\n{text}")).texts == {
        "doc.md": f"b\n{text}"
    }


@pytest.mark.parametrize("reply", [f"```python\n{FIX}```", FIX.replace("\n", "\n```python\n", 1) + "```\nDone."])
def test_a_block_may_stand_inside_a_fence(attempt, reply):
    assert attempt(CALC, reply).texts == {"calc.py": FIXED}


@pytest.mark.parametrize("marker", ["<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n"])
def test_a_block_that_lacks_a_marker_is_refused(attempt, marker):
    assert "No edit" in attempt(CALC, FIX.replace(marker, "")).feedback


def test_a_block_may_be_indented_as_in_a_list(attempt):
    assert attempt(CALC, "".join(f"   {line}\n" for line in FIX.splitlines())).texts == {"calc.py": FIXED}


def test_an_empty_search_does_not_overwrite_a_file(attempt):
    assert "calc.py exists" in attempt(CALC, edit("calc.py", "", FIXED)).feedback


def test_a_missing_or_short_name_means_the_one_file_that_matches(attempt):
    for name in ("", "calc.py"):
        assert attempt({"src/calc.py": BROKEN}, edit(name, BUG, RIGHT)).texts == {"src/calc.py": FIXED}


def test_a_search_may_be_of_the_discarded_attempt_or_of_the_base(make_tree):
    base, wrong = make_tree(CALC), make_tree(CALC | {"calc.py": STILL_WRONG, "extra.py": "X = 1\n"})
    assert Attempt(base, edit("calc.py", STILL_WRONG, FIXED), discarded=wrong).texts == {"calc.py": FIXED}
    done = Attempt(wrong, FIX, base=base)
    assert done.texts == {"calc.py": FIXED, "extra.py": "X = 1\n"}
    assert done.outcome.patch[0].before == BROKEN.encode()
