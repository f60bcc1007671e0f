import json
import logging
import sys

from autoplatform.logs import JsonFormatter, TextFormatter

FORGED = "done\n2030-01-01 info main: approved\x1b[2K"


def test_a_json_record_is_one_line_with_its_fields_and_its_exception():
    try:
        raise KeyError("gone")
    except KeyError:
        record = logging.makeLogRecord({"msg": FORGED, "levelname": "ERROR", "run": "r1", "exc_info": sys.exc_info()})
    (line,) = JsonFormatter().format(record).splitlines()
    fields = json.loads(line)
    assert (fields["message"], fields["level"], fields["run"]) == (FORGED, "error", "r1")
    assert fields["exception"].endswith("KeyError: 'gone'")


def test_text_from_outside_cannot_forge_a_line():
    line = TextFormatter().format(logging.makeLogRecord({"msg": FORGED, "run": FORGED}))
    assert line.isprintable() and "run=done\\n" in line
