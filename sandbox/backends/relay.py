"""Carries one port of the host's loopback into a sandbox that has a network of its own.

The sandbox opens the listening socket and hands it out over a Unix socket, so no relay runs inside to be tampered with.
"""

import select
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sandbox.backends.view import installation

MAX_CONNECTIONS = 64

_HAND_OUT = """
import _socket, os, sys
channel, listener = _socket.socket(fileno=int(sys.argv[1])), _socket.socket()
listener.bind(("127.0.0.1", int(sys.argv[2])))
listener.listen(128)
channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))])
"""


class Relay:
    """Run `command` in the sandbox, with `descriptor` and `readable`. The relay ends when that descriptor closes."""

    def __init__(self, port: int) -> None:
        self._port, self._slots = port, threading.Semaphore(MAX_CONNECTIONS)
        channel, inside = socket.socketpair()
        self.descriptor = inside.detach()
        python = Path(sys.executable).resolve()
        self.readable = [python, *installation(Path(sys.base_prefix))]
        self.command = [str(python), "-I", "-S", "-c", _HAND_OUT, str(self.descriptor), str(port)]
        _in_background(self._accept, channel)

    def _accept(self, channel: socket.socket) -> None:
        with channel, suppress(OSError):
            for descriptor in socket.recv_fds(channel, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]:
                with socket.socket(fileno=descriptor) as listener:
                    events = select.poll()
                    events.register(channel, select.POLLIN)
                    events.register(listener, select.POLLIN)
                    while channel.fileno() not in dict(events.poll()):
                        self._slots.acquire()
                        _in_background(self._connect, listener.accept()[0])

    def _connect(self, client: socket.socket) -> None:
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            upload = _in_background(_copy, client, server)
            _copy(server, client)
            upload.join()
        self._slots.release()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _in_background(work: Callable[..., None], *sockets: socket.socket) -> threading.Thread:
    thread = threading.Thread(target=work, args=sockets, daemon=True, name="sandbox-relay")
    thread.start()
    return thread
