"""What can be learned about a patch without running it. Only what the patch adds is reported."""

from collections.abc import Sequence

from pydantic import BaseModel

from runs.coding.checks.leaks import added_secrets
from runs.coding.checks.source import changed_files
from runs.coding.scoring.findings import Flaw
from runs.coding.scoring.lint import is_security, lint
from runs.coding.scoring.orphans import orphans
from runs.coding.scoring.security import load_bandit, scan
from sandbox.git.tree import Change, Tree


class Analysis(BaseModel):
    # Whether the patch writes any Python, which is all that ruff and bandit read.
    python: bool = False
    quality: list[Flaw] = []
    safety: list[Flaw] = []
    orphans: list[str] = []


def warm() -> None:
    load_bandit()


def analyse(base: Tree, patch: Sequence[Change]) -> Analysis:
    files = changed_files(patch)
    python = [file for file in files if file.is_python_code]
    linted = lint(python)
    secrets = [
        Flaw(rule="secret", path=path, line=secret.line, message=f"A secret is written out: {secret.kind}", cost=2)
        for path, secret in added_secrets(files)
    ]
    return Analysis(
        python=any(not file.is_deleted for file in python),
        quality=[flaw for flaw in linted if not is_security(flaw)],
        safety=[*secrets, *scan(python), *filter(is_security, linted)],
        orphans=orphans(base, files),
    )
