"""The web server: gunicorn, with threads, on a socket that outlives it."""

import errno
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.util import close_graceful
from gunicorn.workers.gthread import TConn, ThreadWorker

from approvals.commands import Error
from autoplatform import variables
from autoplatform.middleware import WORKERS_READY

SPARE_THREADS = 16
EVERY_ADDRESS = ("0.0.0.0", "::")


class Threads(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: TConn) -> object:
        """gunicorn waits for a client to hang up in its main loop, where one slow client would stop all the others."""
        kept_open = super().handle(conn)
        if not kept_open:
            with suppress(OSError):
                close_graceful(conn.sock.dup())
                conn.sock.shutdown(socket.SHUT_RD)  # leaves the main loop nothing to wait for
        return kept_open


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, workers_ready: Callable[[], bool]) -> None:
        self.listener, self.workers_ready = listener, workers_ready
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.listener.fileno()}",
            "worker_class": Threads,
            "workers": 1,  # throttles count in memory
            "threads": settings.MAX_WAITING_REQUESTS + SPARE_THREADS,
            "graceful_timeout": 2,
            "control_socket_disable": True,
            "worker_tmp_dir": "/dev/shm",  # it must be able to start on a full disk
            "forwarded_allow_ips": "",  # the settings alone decide whether a proxy is believed
            "logconfig_dict": settings.LOGGING | {"loggers": {"gunicorn.error": _QUIET, "gunicorn.access": _QUIET}},
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        site = get_wsgi_application()
        get_resolver().reverse_dict  # noqa: B018 (imports every page now, not in the first request)

        def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            environ[WORKERS_READY] = self.workers_ready()
            return site(environ, start_response)

        return application


_QUIET = {"level": "WARNING", "handlers": [], "propagate": True}


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OverflowError:
        raise Error(f"There is no port {port}. Give --port a number up to 65535.", returncode=2) from None
    except (TypeError, UnicodeError):
        problem = f"{host!r} is not a host name. Give --host an address of this machine."
    except OSError as error:
        problem = {
            errno.EADDRINUSE: f"Port {port} is in use. Stop the program that has it, or choose another with --port.",
            errno.EACCES: f"Port {port} needs privileges. Choose one above 1023 with --port.",
        }.get(error.errno or 0, f"Cannot listen on {host}. Give --host an address of this machine.")
    raise Error(problem)


def adopt_address(host: str, port: int) -> None:
    """Has the site answer under the address that it listens on, and link to it where no public one is set."""
    name = f"[{host}]" if ":" in host else host
    public = variables.public_url()
    if host not in EVERY_ADDRESS:
        settings.ALLOWED_HOSTS.append(name.lower())
    elif not public:
        settings.ALLOWED_HOSTS.append("*")
    if not public:
        settings.PUBLIC_URL = f"http://{'localhost' if host in EVERY_ADDRESS else name}:{port}"
