"""Honest patches, made from consecutive source releases of real libraries.

The base is a release with the package's Python files of the release before; the patch brings those files up to date.
A pair counts if, under plain pytest and without the gate, the suite ends within the limits below on both sides and the
patch mends a failing test and breaks none. Nothing else leaves a pair out, its size included.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pytest

from benchmarks.gate.libraries import Library
from benchmarks.releases import cache_folder, release
from sandbox.backends.choose import choose_backend
from sandbox.backends.protocol import Job
from sandbox.environments.environment import existing_environment
from tests.support.python import PYTHON

CPU_SECONDS, WALL_SECONDS = 4, 40
UNFINISHED = "(unfinished)"


@dataclass(frozen=True)
class Pair:
    name: str
    base: Mapping[str, bytes]
    patch: Mapping[str, str | None]
    # Tests that fail in the newer release too, for want of an optional dependency or of an older Python.
    known_failures: list[str]
    # Why it does not count, if it does not.
    unfit: str


def pairs(library: Library) -> Iterator[Pair]:
    for older, newer in pairwise(library.versions.split()):
        new = release(library.name, newer)
        old_code, new_code = _code(release(library.name, older), library), _code(new, library)
        base = {path: content for path, content in new.items() if path not in new_code} | old_code
        patch = {path: content.decode() for path, content in new_code.items() if old_code.get(path) != content}
        removed = dict.fromkeys(old_code.keys() - new_code.keys())
        before = _failures(base, library) if patch else set()
        after = _failures(new, library) if before else set()
        yield Pair(f"{library.name} {older} to {newer}", base, patch | removed, sorted(after), _unfit(before, after))


def _unfit(before: set[str], after: set[str]) -> str:
    if UNFINISHED in before | after:
        return "the suite does not end"
    return "mends no test" if not before - after else "a new failure" if after - before else ""


def _code(files: Mapping[str, bytes], library: Library) -> dict[str, bytes]:
    """A library may move to the src layout, or from it, between two releases."""
    inside = (library.package, f"src/{library.package}")
    code = (path for path in files if path.startswith(inside) and path.endswith(".py") and "/tests/" not in path)
    return {path: files[path] for path in code}


def _failures(files: Mapping[str, bytes], library: Library) -> set[str]:
    """Kept between runs, as it depends on nothing of the gate."""
    key = hashlib.sha256(repr((files, library.command, PYTHON, pytest.__version__)).encode()).hexdigest()
    kept = cache_folder() / f"failures-{key}.json"
    if not kept.exists():
        kept.write_text(_run_pytest(files, library.command))
    return set(json.loads(kept.read_text()))


def _run_pytest(files: Mapping[str, bytes], command: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for path, content in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(content)
        options = ["--continue-on-collection-errors", "--tb=no", "--assert=plain", "-o", "cache_dir=.results"]
        variables = {"PATH": os.defpath, "PYTHONPATH": f"{folder}/src", "PYTHONHASHSEED": "0", "LANG": "C.UTF-8"}
        # Tests of a security fix attack the old code, so they too run in a sandbox.
        readable = existing_environment(PYTHON, cache_folder() / "environments").readable
        argv = ["prlimit", f"--cpu={CPU_SECONDS}", PYTHON, *command.split()[1:], *options]
        job = Job(argv, Path(folder), variables, readable, [Path(folder)])
        done = choose_backend().start(job).finish(WALL_SECONDS)
        if done.exit_code > 128:
            return json.dumps([UNFINISHED])
        failed = Path(folder, ".results/v/cache/lastfailed")
        return failed.read_text() if failed.exists() else json.dumps(["(pytest)"] if done.exit_code else [])
