"""Bytecode for an environment that has none. A sandbox cannot write it, and would compile every module on every run.

It goes to a folder of the platform's, for PYTHONPYCACHEPREFIX. Only pytest's is waited for.
"""

import subprocess
import threading
from pathlib import Path

from sandbox.environments.interpreter import Interpreter

# Without `site`, and compiling imports nothing. It ends with its standard input, and goes on from there the next time.
_COMPILE = """
import compileall, fcntl, os, re, sys, threading
os.nice(19)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
fcntl.flock(os.open(sys.pycache_prefix, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
for folder in sys.argv[1:]:
    unwanted = re.compile(re.escape(folder) + "/(site-packages|idlelib|lib2to3|.*/tests|test)/")
    compileall.compile_dir(folder, quiet=2, rx=unwanted)
open(os.path.join(sys.pycache_prefix, "complete"), "w").close()
"""
_IMPORT_PYTEST = "import sys; sys.path += sys.argv[1:]; import pytest, pdb, unittest.mock, xml.etree.ElementTree"

_begun: set[Path] = set()


def lacks_bytecode(interpreter: Interpreter) -> bool:
    """Where pytest has been run, what the tests import has its bytecode too."""
    packages = [interpreter.standard_library / "json", *(site / "_pytest" for site in interpreter.site_packages)]
    compiled = f"__pycache__/__init__.{interpreter.cache_tag}.pyc"
    return interpreter.version >= (3, 8) and any(one.is_dir() and not (one / compiled).exists() for one in packages)


def compile_pytest(interpreter: Interpreter, prefix: Path) -> None:
    prefix.mkdir()
    command = [*_python(interpreter, prefix), _IMPORT_PYTEST, *map(str, interpreter.site_packages)]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


def compile_the_rest(interpreter: Interpreter, prefix: Path) -> None:
    """Returns at once."""
    if prefix not in _begun and not (prefix / "complete").exists():
        _begun.add(prefix)
        folders = [interpreter.standard_library, *interpreter.site_packages]
        compiler = subprocess.Popen(
            [*_python(interpreter, prefix), _COMPILE, *map(str, folders)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        threading.Thread(target=_reap, args=[compiler], daemon=True).start()


def _reap(compiler: "subprocess.Popen[bytes]") -> None:
    with compiler:
        compiler.wait()


def _python(interpreter: Interpreter, prefix: Path) -> list[str]:
    return [str(interpreter.python), "-I", "-S", "-X", f"pycache_prefix={prefix}", "-c"]
