"""Real sandboxes for tests."""

import textwrap
import time
from dataclasses import replace

import psutil
import pytest

from sandbox.backends.choose import choose_backend
from sandbox.backends.protocol import Job, SandboxError
from sandbox.environments.environment import existing_environment
from tests.support.python import PYTHON


def backend_or_skip(name="auto"):
    try:
        return choose_backend(name)
    except SandboxError as error:
        pytest.skip(str(error))


class Box:
    """A backend, a workspace and an environment: the platform's own unless another is given."""

    def __init__(self, backend, workspace, cache, environment=None):
        workspace.mkdir(parents=True, exist_ok=True)
        self.backend, self.workspace = backend, workspace
        self.environment = environment or existing_environment(PYTHON, cache)

    def start(self, command, readable=(), env=None, **options):
        job = Job(["sh", "-c", command] if isinstance(command, str) else command, self.workspace)
        variables = {**self.environment.variables, **(env or {})}
        readable = [*self.environment.readable, *readable]
        return self.backend.start(replace(job, env=variables, readable=readable, writable=[self.workspace], **options))

    def shell(self, command, **options):
        return self.start(command, **options).finish(120)

    def python(self, code, **options):
        return self.shell(["python", "-S", "-c", textwrap.dedent(code)], **options)

    def allowed(self, *statements, **options):
        """Those of the statements that raise no OSError inside the sandbox."""
        code = f"""
            import os, resource, socket
            for statement in {statements!r}:
                try:
                    exec(statement)
                    print(statement)
                except OSError:
                    pass
        """
        result = self.python(code, **options)
        assert result.exit_code == 0, result.output
        return result.output.splitlines()


def running(word):
    """Live processes that have the word on their command line."""
    return [process for process in psutil.process_iter(["cmdline"]) if word in " ".join(process.info["cmdline"] or ())]


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
