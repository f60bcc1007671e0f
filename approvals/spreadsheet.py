"""CSV that a spreadsheet shows as it is written, and never runs."""

import csv
import io
import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # with their full-width forms


def csv_lines(heads: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    yield BOM_UTF8  # without it, Excel assumes a legacy encoding
    for row in chain([heads], rows):
        line = io.StringIO()
        # Every cell is quoted, or a semicolon would start a new one where that is the usual separator.
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, row))
        yield line.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and (value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(_FORMULA_MARKS)):
        return "'" + value
    return value
