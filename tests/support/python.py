"""An interpreter for the projects under test that has pytest and nothing else.

The development environment's own pytest plugins make every sandboxed test run several times slower.
"""

import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from filelock import FileLock

_PACKAGES = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments")


def _lean_python():
    folder = Path(sys.prefix) / f"only-pytest-{pytest.__version__}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            venv.create(folder, clear=True, symlinks=True)
            source = Path(sysconfig.get_path("purelib"))
            target = folder / source.relative_to(sys.prefix)
            for name in _PACKAGES:
                for path in (source / name, *source.glob(f"{name}-*.dist-info")):
                    shutil.copytree(path, target / path.name)
            shutil.copy(source / "py.py", target)
            (folder / "complete").touch()
    return str(folder / "bin" / "python")


PYTHON = _lean_python()
