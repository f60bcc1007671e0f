"""Keeps the project's code out of a process that was started before its candidate was known."""

from __future__ import annotations

import os
import sys
from importlib.machinery import FileFinder, PathFinder

from .startup import ROOT


def hide_project() -> None:
    sys.path_hooks.insert(0, _find_nothing)
    _forget_finders()


def reveal_project() -> bool:
    """False if a module is already loaded that the project would have supplied to a new process."""
    sys.path_hooks.remove(_find_nothing)
    _forget_finders()
    folders = [entry for entry in sys.path if _in_project(entry) and os.path.isdir(entry)]
    names = {name.partition(".")[0] for folder in folders for name in os.listdir(folder)}
    specs = (PathFinder.find_spec(name) for name in names & set(sys.modules) - {"__main__"})
    return not any(spec and spec.origin and _in_project(spec.origin) for spec in specs)


def _in_project(path: str) -> bool:
    return (os.path.abspath(path) + "/").startswith(ROOT + "/")


def _find_nothing(path: str) -> FileFinder:
    if not _in_project(path):
        raise ImportError
    return FileFinder(path)


def _forget_finders() -> None:
    for entry in [entry for entry in sys.path_importer_cache if _in_project(entry)]:
        del sys.path_importer_cache[entry]
