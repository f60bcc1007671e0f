"""Diffs, invisible characters and the phase graph."""

import html
import re
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.admin import diffs
from runs.admin.diffs import highlighted
from runs.admin.graph import Node, lay_out
from runs.admin.text import visible


def rows(file):
    """Kind, old number, new number and text of each line, with what was spelled out put back."""
    found = re.findall(r'<div class="(\w+)"><i>(\d*)</i><i>(\d*)</i><code>(.*?)</code></div>', "".join(file.batches))
    return [(*row[:3], restored(row[3])) for row in found]


def restored(markup):
    markup = markup.replace('<span class="muted">\N{SYMBOL FOR CARRIAGE RETURN}</span>', "\r")
    pieces = re.split(r'<span class="unseen">U\+(\w+)</span>', markup)
    return "".join(
        chr(int(piece, 16)) if place % 2 else html.unescape(re.sub("</?span.*?>", "", piece))
        for place, piece in enumerate(pieces)
    )


@pytest.mark.parametrize(
    "character", "\u202e\u2066\u200b\u200d\u00ad\u00a0\ufeff\ufe0f\u3164\U000e0041\x1b\r\x0c\udc80"
)
def test_an_invisible_character_is_spelled_out(character):
    assert visible(f"a{character}b") == f'a<span class="unseen">U+{ord(character):04X}</span>b'


def test_ordinary_text_in_any_script_is_let_be():
    assert visible("naïve 日本語 שלום 🎉\tx\r\n") == "naïve 日本語 שלום 🎉\tx\r\n"


def test_lines_are_numbered_and_coloured(make_tree):
    old, new = make_tree({"a.py": "x = 1\n-- y\n"}), make_tree({"a.py": "x = 1\nreturn 2\n++ z"})
    (file,) = highlighted(new.diff_since(old)).files
    assert rows(file)[1:] == [
        ("same", "1", "1", "x = 1"),
        ("del", "2", "", "-- y"),
        ("add", "", "2", "return 2"),
        ("add", "", "3", "++ z"),
        ("hunk", "", "", "\\ No newline at end of file"),
    ]
    assert (file.added, file.removed, file.has_unseen) == (2, 1, False)
    assert '<span class="k">return</span>' in file.batches[0]


def test_odd_names_renames_and_binary_files_are_all_listed(make_tree):
    old = make_tree({"old.txt": "same\n" * 9})
    new = make_tree({"a much longer.txt": "same\n" * 9, "x b/y.bin": b"\0", "é\u202e.py": "1\n", 'q"\t.py': "2\n"})
    files = {file.path: file for file in highlighted(new.diff_since(old)).files}
    assert set(files) == {"a much longer.txt", "x b/y.bin", "é\u202e.py", '"q\\"\\t.py"'}
    assert "rename from old.txt" in files["a much longer.txt"].remarks
    assert files["x b/y.bin"].remarks[-1].startswith("Binary files")
    assert files["é\u202e.py"].has_unseen


PIECES = st.sampled_from([*"\"'#<>&\\ \t\r\x0c\u202e\ufeff\u2028", '"""', "```", "/*", "def f", "diff --git a b", "@@"])
LINES = st.lists(st.tuples(st.sampled_from("+- "), st.lists(PIECES, max_size=6).map("".join)), min_size=1, max_size=12)


@given(st.sampled_from(["a.py", "a.js", "a.md", "a.html", "a.yaml", "a.c", "a.rst", "a"]), LINES)
def test_highlighting_never_adds_drops_or_changes_a_character(name, lines):
    diff = f"diff --git a/{name} b/{name}\n@@ -1 +1 @@\n" + "".join(f"{mark}{line}\n" for mark, line in lines)
    (file,) = highlighted(diff).files
    assert [row[3] for row in rows(file)[1:]] == [line for _, line in lines]


def test_a_diff_past_the_limit_says_how_much_is_left_out(make_tree, monkeypatch):
    monkeypatch.setattr(diffs, "MOST_LINES", 10)
    diff = highlighted(make_tree({"a": "x\n" * 14, "b": "y\n"}).diff_since(make_tree({})))
    assert ([len(rows(file)) for file in diff.files], diff.left_out) == ([10, 0], 7)


@given(st.lists(st.sets(st.integers(0, 60), max_size=3), min_size=1, max_size=60))
def test_no_two_phases_overlap_and_each_stands_after_what_it_needs(needs):
    nodes = [Node(str(key), [str(need) for need in some if need < key]) for key, some in enumerate(needs)]
    graph = lay_out(nodes[::-1], [])
    width, height = graph.shape.width, graph.shape.height
    assert all(abs(a.x - b.x) >= width or abs(a.y - b.y) >= height for a, b in combinations(nodes, 2))
    assert all(nodes[int(need)].x + width < node.x for node in nodes for need in node.needs)
    assert all(node.x + width <= graph.width and node.y + height <= graph.height for node in nodes)
