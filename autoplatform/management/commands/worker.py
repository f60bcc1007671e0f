from argparse import ArgumentParser
from typing import Any

from approvals import commands
from autoplatform.server.parts import add_workers_option, check_can_serve, supervise


class Command(commands.Command):
    help = "Start workers alone, on a further host with the same DATABASE_URL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_workers_option(parser)

    def handle(self, *args: Any, workers: int, **options: Any) -> None:
        check_can_serve(workers)
        supervise(workers)
