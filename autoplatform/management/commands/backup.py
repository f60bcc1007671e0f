from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from approvals import commands
from autoplatform.backups import back_up


class Command(commands.Command):
    help = "Write the database and this home's keys to one file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a new zip file")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            back_up(file)
        except OSError as error:
            raise commands.Error(f"Cannot write {file} ({error.strerror}). Choose another place.") from None
        self.say(f"Wrote {file}. It holds private keys: keep it where only you can read it.")
