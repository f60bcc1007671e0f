"""Runs ruff on text, out of reach of the repository's configuration and of comments that silence it."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from runs.coding.checks.source import Version

NEWEST_PYTHON = (3, 14)
SYNTAX_ERROR = "invalid-syntax"


class Diagnostic(NamedTuple):
    rule: str
    line: int
    message: str


def run_ruff(
    versions: Sequence[Version], options: Sequence[str], python: tuple[int, int] = NEWEST_PYTHON
) -> list[list[Diagnostic]]:
    """One process for all, and one list of diagnostics for each."""
    from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

    found: list[list[Diagnostic]] = [[] for _ in versions]
    with TemporaryDirectory(prefix="autoplatform-ruff-") as folder:
        for index, version in enumerate(versions):
            # Only these two things about a name change ruff's reading of a file.
            stem = "__init__" if Path(version.path).stem == "__init__" else "module"
            file = Path(folder, str(index), stem + (".pyi" if version.path.endswith(".pyi") else ".py"))
            file.parent.mkdir()
            file.write_bytes(version.text.encode(errors="replace"))
        command = [find_ruff_bin(), "check", "--isolated", "--ignore-noqa", "--no-cache", "--no-respect-gitignore"]
        command += [
            "--exit-zero",
            "--output-format=json",
            "--target-version=py{}{}".format(*min(python, NEWEST_PYTHON)),
        ]
        done = subprocess.run(
            [*command, *options, "."], cwd=folder, env={}, capture_output=True, timeout=120, check=True
        )
    for row in json.loads(done.stdout):
        diagnostic = Diagnostic(row["code"], row["location"]["row"], row["message"])
        found[int(Path(row["filename"]).parent.name)].append(diagnostic)
    return found
