from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from approvals import commands
from approvals.signin import first_sign_in
from autoplatform.server.parts import add_workers_option, check_can_serve, supervise
from autoplatform.server.web import adopt_address, listen


class Command(commands.Command):
    help = "Start the admin, the API and the workers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="address to listen on (%(default)s)")
        parser.add_argument("--port", type=int, default=8000, metavar="N", help="0 takes a free one (%(default)s)")
        add_workers_option(parser)

    def handle(self, *args: Any, host: str, port: int, workers: int, **options: Any) -> None:
        check_can_serve(workers)
        host = host.strip("[] ") or "127.0.0.1"  # an empty one, from an unset variable, would mean every address
        with listen(host, port) as listener:
            adopt_address(host, listener.getsockname()[1])
            self.say(f"Serving at {settings.PUBLIC_URL}/admin/ (Ctrl-C stops it)")
            if path := first_sign_in():
                self.say(f"To sign in, open this link. It works once.\n  {settings.PUBLIC_URL}{path}")
            self.stdout.flush()
            supervise(workers, listener)
