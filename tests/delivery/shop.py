"""A small web app with a bug, a proxy in front of it, and customers who never stop calling."""

import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import httpx2

from tests.support.processes import free_port, signal_all
from tests.support.repos import CALC
from tests.support.standin import Answer, StandIn, route

SERVER = """\
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from calc import total

VERSION = os.environ.get("COMMIT", "")


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        ill = self.path == "/health" and Path(os.environ.get("STATE", "/none"), f"ill-{VERSION}").exists()
        self.send_response(503 if ill else 200)
        self.end_headers()
        self.wfile.write(str(total([1, 2, 4])).encode())

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Page).serve_forever()
"""
SHOP = CALC | {"server.py": SERVER, "start": "exec python /app/server.py\n"}
QUICK = {"grace_seconds": 0.3, "drain_seconds": 0.3, "check_seconds": 0.05, "start_seconds": 60}


class Proxy(StandIn):
    """Sends each request to the port that the switch command last wrote down."""

    def __init__(self, state):
        super().__init__()
        self.state, self.http = state, httpx2.Client(trust_env=False, timeout=60)
        state.mkdir()

    @route("GET /")
    def forward(self, call):
        answer = self.http.get(f"http://127.0.0.1:{(self.state / 'port').read_text()}/")
        return Answer(answer.status_code, answer.content)

    def get(self):
        return self.http.get(self.url)

    def rules(self, **changes):
        return (
            QUICK
            | {
                "target": "commands",
                "start_command": f'{sys.executable} server.py & echo $! >> "$STATE/$VERSION.pid"',
                "switch_command": 'printf $PORT > "$STATE/next" && mv "$STATE/next" "$STATE/port"',
                "stop_command": 'kill $(cat "$STATE/$VERSION.pid"); rm -f "$STATE/$VERSION.pid"',
                "health_url": "http://127.0.0.1:{port}/health",
                "ports": [free_port(), free_port()],
                "pass_env": ["STATE"],
            }
            | changes
        )

    def running(self):
        return {file.stem: [*map(int, file.read_text().split())] for file in self.state.glob("*.pid")}

    def close(self):
        super().close()
        signal_all([pid for pids in self.running().values() for pid in pids], 9)


@contextmanager
def customers(get):
    """Counts the answers that they get meanwhile."""
    answers, done = Counter(), threading.Event()

    def browse():
        while not done.wait(0.01):
            text = "failed"
            with suppress(httpx2.HTTPError):
                text = get().raise_for_status().text
            answers[text] += 1

    thread = threading.Thread(target=browse)
    thread.start()
    try:
        yield answers
        time.sleep(0.05)
    finally:
        done.set()
        thread.join()
