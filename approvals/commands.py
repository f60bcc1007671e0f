"""What all of the platform's commands share."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from django.core.management.base import BaseCommand, CommandError

from approvals.errors import Invalid, Refusal

# Control codes, invisible and bidirectional marks, and the halves of surrogate pairs. Tabs and line feeds are let be.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Untrusted text with whatever a terminal would obey, or hide, spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def reading(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise Invalid(f"Cannot read {path} ({error.strerror}). Check the name.") from None


def save(path: Path, chunks: Iterable[bytes]) -> None:
    """Writes a file that only its owner can read. One of that name is replaced only once the new one is whole."""
    try:
        if path.is_fifo() or path.is_char_device():
            with path.open("wb") as stream:
                stream.writelines(chunks)
            return
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.writelines(chunks)
            draft.replace(path)
    except OSError as error:
        raise Invalid(f"Cannot write {path} ({error.strerror}). Choose another file.") from None


class Error(CommandError):
    """Django prints this class's name before the sentence."""


class Command(BaseCommand):
    """Turns a Refusal into one sentence and exit status 2."""

    requires_system_checks = []  # they import every view, which a command has no time for

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise Error(printable(refusal), returncode=2) from refusal
        except PermissionError as error:
            if error.filename is None:
                raise
            sentence = f"You may not open {error.filename}. Check its owner and its permissions."
            raise Error(printable(sentence), returncode=2) from error
        except UnicodeEncodeError as error:
            if error.object not in options.values():
                raise
            raise Error(f"{printable(error.object)} is not UTF-8 text. Type it again.", returncode=2) from error

    def say(self, text: object = "") -> None:
        self.stdout.write(printable(text) + "\n")

    def table(self, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [[printable(" ".join(str(cell).split())) for cell in row] for row in (heads, *rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            self.say("  ".join(map(str.ljust, line, widths)).rstrip())
