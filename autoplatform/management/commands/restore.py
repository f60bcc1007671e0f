from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings

from approvals import commands
from autoplatform.backups import restore


class Command(commands.Command):
    help = "Fill an empty home from a backup."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a file that `backup` wrote")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            restore(file)
        except OSError as error:
            raise commands.Error(
                f"Cannot restore {file} ({error.strerror}). Check the name and the free space."
            ) from None
        self.say(f"Restored into {settings.HOME}. `autoplatform audit verify` checks its ledger.")
