import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from approvals.commands import printable
from approvals.spreadsheet import csv_lines


def cells(*values):
    text = b"".join(csv_lines(["head"], [values])).decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline="")))[1]


def test_a_terminal_is_shown_control_codes_and_does_not_obey_them():
    assert printable("\x1b[2Jok\r\x9b\u202e\udcff") == r"\x1b[2Jok\r\x9b\u202e\udcff"
    assert printable("café\n\t✓") == "café\n\t✓"


def test_formulas_become_text_and_numbers_stay_numbers():
    assert cells("=1+1", " @x", "\t-2", "a=b", -3, None) == ["'=1+1", "' @x", "'\t-2", "a=b", "-3", ""]


@given(st.text('=+-@ \t\r\n",;a'))
def test_any_text_stays_in_its_cell_and_is_no_formula(text):
    first, second = cells(text, "next")
    assert first in (text, "'" + text) and second == "next"
    assert not first.lstrip().startswith(tuple("=+-@"))
