import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.coding.context.outline import outline, walk
from runs.coding.edits.forms import Block, EditError
from runs.coding.edits.fragments import Overlap
from runs.coding.edits.parse import LONGEST_REPLY, parse
from runs.coding.edits.search import search_and_replace
from runs.coding.edits.source import Source
from runs.coding.planner import needs_plan
from runs.coding.prompts.render import fenced
from runs.coding.replies import json_object
from tests.support.repos import CALC

FORMS = ["<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE", "```", "````", "```python", "calc.py", "READ: x", "DELETE: y"]
CODE = ["", "  ", "def total(prices):", "    return 1", "\treturn 1", "class A:", "    def f(self):", "@x", '"""', "}"]
LINES = st.lists(st.sampled_from(FORMS + CODE + ["import os", "x = 1"]), max_size=14)
ENDS = st.sampled_from(["\n", "\r\n"])


@given(st.binary() | st.text().map(str.encode) | st.text().map(lambda text: text.encode("utf-16")))
def test_text_is_written_back_byte_for_byte(content):
    source = Source.of(content)
    assert source is None or source.content() == content


@given(st.lists(ENDS, min_size=1, max_size=20), st.data())
def test_an_edit_leaves_all_other_bytes_alone(ends, data):
    number = data.draw(st.integers(0, len(ends) - 1))
    text = "".join(f"line {n};{end}" for n, end in enumerate(ends))
    edited = search_and_replace("f", Source.of(text.encode()), [f" line  {number};", "=======", " new"])
    assert edited.content().decode() == text.replace(f"line {number};", "new")


@given(LINES)
def test_any_text_in_a_long_enough_fence_is_that_file(lines):
    lines = ["first", "second", *lines]
    reply = parse("notes.txt\n" + fenced("\n".join(lines)), lambda path: False)
    assert reply.edits == [Block("notes.txt", lines)]


@given(LINES, LINES)
def test_any_block_against_any_file_is_placed_or_refused(old, new):
    source = Source.of("\n".join(old).encode())
    overlap = Overlap.of(source, new)
    if overlap.is_fragment("", old, lambda name: False) and (spliced := overlap.spliced()):
        assert {piece.name for piece in outline(old)} <= {piece.name for piece in walk(outline(spliced.lines))} | {
            ""
        } or '"""' in new
    with contextlib.suppress(EditError):
        edited = search_and_replace("f", source, [*old[1:4], "=======", *new])
        assert edited is None or len(edited.lines) == len(edited.ends)


def test_any_reply_ends_in_an_outcome(attempt):
    @given(LINES)
    def check(lines):
        done = attempt(CALC, "\n".join(lines))
        assert all(change.before != change.after for change in getattr(done.outcome, "patch", ()))

    check()


@pytest.mark.parametrize(
    "unit", ["`", " ", "*", "a.", "a/", "{", '{"a":', "add ", "```\n", "```x\n", "<<<<<<< SEARCH\n", "=======\n", "a\n"]
)
def test_a_reply_that_repeats_itself_is_dealt_with(attempt, unit):
    """At this size, quadratic work would run into the suite's time limit."""
    text = unit * (200_000 // len(unit))
    assert attempt(CALC, f"x{text}x").feedback
    assert not needs_plan(f"x{text}")
    with pytest.raises(ValueError, match="JSON"):
        json_object(text)


def test_an_endless_reply_is_refused(attempt):
    assert "longer than" in attempt(CALC, "x" * (LONGEST_REPLY + 1)).feedback


@given(st.dictionaries(st.text(), st.text() | st.lists(st.integers()), min_size=1))
def test_json_is_found_among_prose(value):
    assert json_object(f"Use {{braces}} or {{}}:\n```json\n{json.dumps(value)}\n```\nThat is all }}.") == value


def test_a_piece_of_broken_json_is_not_taken_for_the_answer():
    with pytest.raises(ValueError, match="not valid"):
        json_object('Like {"findings": []}: {"findings": [{"severity": "major", "message": "Wrong"},]}')
