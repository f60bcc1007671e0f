import os
import signal
import subprocess

import pytest

from sandbox.backends import kernel
from sandbox.backends.process import in_memory


def test_a_python_built_against_old_headers_will_do(monkeypatch):
    for module, name in ((os, "memfd_create"), (os, "pidfd_open"), (signal, "pidfd_send_signal")):
        monkeypatch.delattr(module, name, raising=False)
    with os.fdopen(in_memory(b"orders")) as file:
        assert file.read() == "orders" and not os.get_inheritable(file.fileno())
    with subprocess.Popen(["sleep", "60"]) as child, os.fdopen(kernel.pidfd_open(child.pid)) as handle:
        kernel.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
        assert child.wait() == -signal.SIGKILL
        with pytest.raises(ProcessLookupError):
            kernel.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
