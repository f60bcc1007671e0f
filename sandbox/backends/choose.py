"""Picks the sandbox for this host. There is no unsandboxed fallback."""

import os
import pkgutil
import sys

from sandbox.backends.protocol import Backend, SandboxError

BACKENDS = {
    "bubblewrap": "sandbox.backends.bubblewrap:Bubblewrap",
    "landlock": "sandbox.backends.landlock:Landlock",
    "fly": "sandbox.fly.backend:Fly",
}
# What "auto" tries, best first.
LOCAL = ("bubblewrap", "landlock")

# Only success is remembered, so that following a remedy needs no restart.
_working: dict[str, Backend] = {}


def choose_backend(name: str = "auto") -> Backend:
    if name == "auto":
        name = os.environ.get("AUTOPLATFORM_SANDBOX", "").strip().lower() or "auto"
    if name not in _working:
        _working[name] = _first_working(LOCAL if name == "auto" else (name,))
    return _working[name]


def _first_working(names: tuple[str, ...]) -> Backend:
    problems = []
    for name in names:
        if name not in BACKENDS:
            raise SandboxError(f"There is no sandbox named {name!r}: choose auto, {', '.join(BACKENDS)}.")
        if name in LOCAL and sys.platform != "linux":
            raise SandboxError("The sandboxes need Linux: run autoplatform in WSL2 or a virtual machine.")
        backend: Backend = pkgutil.resolve_name(BACKENDS[name])()
        if (problem := backend.problem()) is None:
            return backend
        problems.append(problem)
    raise SandboxError(" ".join(["No code can be run without a sandbox.", *problems]))
