"""Making a real repository from bundled files."""

from collections.abc import Mapping
from pathlib import Path

from sandbox.git.command import ISOLATED, run_git


def make_repository(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    identity = ["-c", "user.name=autoplatform", "-c", "user.email=autoplatform@localhost"]
    for command in (["init", "-q", "-b", "main"], ["add", "-A"], [*identity, "commit", "-qm", "Start"]):
        run_git(folder, *command, env=ISOLATED)
