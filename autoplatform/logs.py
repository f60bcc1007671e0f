"""Log lines, for people or for machines. Whatever a caller passes as `extra` becomes a field."""

import json
import logging
import multiprocessing
import textwrap
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "request"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "part": _part(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return json.dumps(_extra(record) | fields, default=str)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        extra = "".join(f" {name}={value}" for name, value in _extra(record).items())
        lines = [f"{_time(record)} {record.levelname.lower()} {_part()}: {record.getMessage()}{extra}"]
        if record.exc_info:
            lines += textwrap.indent(self.formatException(record.exc_info), "    ").split("\n")
        return "\n".join(map(_printable, lines))


def is_no_probe(record: logging.LogRecord) -> bool:
    """A health probe that is told "not yet" has had the right answer."""
    return not getattr(getattr(record, "request", None), "path", "").startswith("/healthz")


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _part() -> str:
    return multiprocessing.current_process().name.replace("MainProcess", "main")


def _extra(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _STANDARD}


def _printable(line: str) -> str:
    """Text from outside can neither forge a line nor steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
