"""What `serve` and `worker` consist of."""

import importlib
import logging
import os
import socket
import sys
import threading
from argparse import ArgumentParser

from django.conf import settings

from approvals.commands import Error
from autoplatform.server.loops import log_failure, sweep_forever, work
from autoplatform.server.supervisor import Part, Supervisor
from autoplatform.server.web import WebServer

MAX_WORKERS = 256
# Loaded once, before the workers are forked, so that they share the memory and a replacement is ready at once.
SHARED_BY_WORKERS = ("runs.tasks", "runs.engine.warm", "openai.resources.chat", "genai_prices")


def add_workers_option(parser: ArgumentParser) -> None:
    default = min(max(os.cpu_count() or 2, 2), 4)
    parser.add_argument("--workers", type=int, default=default, metavar="N", help=f"worker processes ({default})")


def check_can_serve(workers: int) -> None:
    if sys.platform != "linux":
        raise Error("The server needs Linux. Elsewhere, use WSL2 or a virtual machine.")
    if not 1 <= workers <= MAX_WORKERS:
        raise Error(f"Give --workers a number from 1 to {MAX_WORKERS}.", returncode=2)


def supervise(workers: int, listener: socket.socket | None = None) -> None:
    for package in ("autoplatform", "runs", "approvals", "sandbox"):
        logging.getLogger(package).setLevel(settings.SERVER_LOG_LEVEL)
    threading.excepthook = lambda failure: log_failure(failure.exc_value)
    patience = 4 * settings.LEASE_SECONDS
    pool = [Part(f"worker-{number + 1}", work, patience) for number in range(workers)]
    sweep = Part("sweep", sweep_forever, patience)

    def workers_ready() -> bool:
        return bool(sweep.pulse.count) and any(part.pulse.count for part in pool)

    # gunicorn watches the progress of its own worker.
    web = [Part("web", lambda _: WebServer(listener, workers_ready).run())] if listener else []
    supervisor = Supervisor([*web, sweep, *pool])
    for part in (*web, sweep):
        supervisor.start(part)
    for module in SHARED_BY_WORKERS:
        importlib.import_module(module)
    supervisor.run()
