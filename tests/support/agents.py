"""The real outside agents, installed from their registries."""

import os
import re
import subprocess
import sys

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from sandbox.environments.index import host_settings

PACKAGES = {
    "mini-swe-agent": ["mini-swe-agent==2.4.6", "litellm==1.115.1"],
    "aider": ["aider-chat==0.86.2"],
    "codex": ["@openai/codex@0.177.4"],
}


def install(name):
    """The folder of the agent's program. It is installed once, and kept."""
    # mini-swe-agent takes the path of its own settings for an assignment if it holds "=".
    folder = user_cache_path("autoplatform-tests", ensure_exists=True) / re.sub(r"[/=]+", "-", PACKAGES[name][0])
    python = folder / "bin" / "python"
    steps = [
        [sys.executable, "-m", "venv", "--clear", "--without-pip", folder],
        [find_uv_bin(), "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *PACKAGES[name]],
    ]
    if name == "codex":
        steps = [["npm", "install", "--silent", "--global", "--prefix", folder, *PACKAGES[name]]]
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            for step in steps:
                subprocess.run(step, check=True, env=os.environ | host_settings().variables, cwd=folder.parent)
            (folder / "installed").touch()
    return folder / "bin"
