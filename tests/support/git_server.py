"""Bare repositories served by the real `git http-backend`, behind a token."""

import base64
import os
import subprocess
from urllib.parse import urlencode

from tests.support.standin import Answer, StandIn, route


class GitServer(StandIn):
    token = "stand-in-git-token"

    def __init__(self, root):
        super().__init__()
        self.root = root

    def host(self, repo, name="acme/calc"):
        """Serves a copy of a checkout, which gets it as its origin. Returns the address."""
        repo.git("clone", "-q", "--bare", ".", str(self.root / f"{name}.git"))
        repo.git("remote", "add", "origin", str(self.root / f"{name}.git"))
        return f"{self.url}/{name}.git"

    def git(self, *arguments, name="acme/calc"):
        command = ["git", "-c", "user.name=Server", "-c", "user.email=server@example.invalid", *arguments]
        return subprocess.check_output(command, cwd=self.root / f"{name}.git", text=True).strip()

    @route(r"(?:GET|POST) /*/*\.git/**")
    def smart_http(self, call, *_):
        if (
            call.headers["Authorization"]
            != "Basic " + base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        ):
            return Answer(401, b"", {"WWW-Authenticate": 'Basic realm="git"'})
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "someone",
            "REQUEST_METHOD": call.method,
            "PATH_INFO": call.path,
            "QUERY_STRING": urlencode(call.query),
            "CONTENT_TYPE": call.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": call.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": call.headers["Git-Protocol"] or "",
        }
        output = subprocess.run(["git", "http-backend"], input=call.body, env=env, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Answer(int(headers.pop("Status", "200").split()[0]), body, headers)
