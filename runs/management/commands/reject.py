from argparse import ArgumentParser

from runs.management.deciding import DecidingCommand


class Command(DecidingCommand):
    help = "Reject a request, or send it back to the builder."
    decision = "reject"

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--changes", action="store_true", help="give the comment to the builder, and try again")
